#include "source/reader.h"

#include "source/foreign_table.h"

namespace tablesync::source {

using core::Error;
namespace sqlstate = core::sqlstate;

namespace {

Column CountColumn() { return {"count", "count", {INT8OID}, {INT8OID}, true, true}; }

}  // namespace

Reader::Reader(const core::JobSpec& spec, Sources& sources, const Opening& opening)
    : instance_(opening.instance), invalid_char_(spec.invalid_char) {
  if (spec.source) {
    OpenRelation(spec, sources, opening);
  } else {
    OpenQuery(spec, sources);
  }
}

void Reader::Use(Connection& connection, const core::JobSpec& spec) {
  connection_ = &connection;
  if (spec.query) query_.emplace(*spec.query, connection.dialect(), "query");
  if (spec.filter) filter_.emplace(*spec.filter, connection.dialect(), "filter");
  const bool has_value = spec.start_value && !spec.StartsAtTarget();
  increment_ = has_value ? connection.Literal({}, *spec.start_value) : "NULL";
}

void Reader::DescribeLocally() {
  const std::string select = "SELECT *" + From({});
  shape_.columns = connection_->DescribeQuery(select);
  relations_ = pg::DescribeQuery(select).relations;
}

void Reader::OpenRelation(const core::JobSpec& spec, Sources& sources, const Opening& opening) {
  const Oid oid = pg::RequireRelation(pg::ResolveName(*spec.source));
  pg::Table table = pg::DescribeTable(oid, NoLock);
  const std::optional<Server> server = table.has_children ? std::nullopt : ServerOf(table);
  if (!server) {
    table_sql_ = table.name.Sql();
    Use(sources.Local(), spec);
    DescribeLocally();
    shape_.keys = pg::UniqueKeys(oid);
    shape_.keys_hold = !table.has_children || table.kind == RELKIND_PARTITIONED_TABLE;
    shape_.row_estimate = table.row_estimate;
    return;
  }

  // Before connecting, so that a role without any right learns nothing about the source.
  bypassed_ = table;
  if (pg::Call(pg_attribute_aclcheck_all, oid, GetUserId(), ACL_SELECT, ACLMASK_ANY) !=
      ACLCHECK_OK) {
    RequireSelect({});
  }
  RemoteConnection& remote = sources.Remote(*server);
  const core::QualifiedName remote_name = RemoteNameOf(table, *server);
  const std::optional<RemoteTable> described = remote.Describe(remote_name);
  if (!described) {
    throw Error(
        sqlstate::kUndefinedTable,
        "source " + core::Quoted(server->name) + " has no table " + pg::DisplayName(remote_name),
        "If it was renamed, call sync_refresh_source and alter the job's source. If it is gone, "
        "drop the job.");
  }
  const RemoteTable& remote_table = *described;
  RefuseClashingNames(NamesOf(remote_table.columns));
  if (opening.should_follow(table.name)) FollowRemoteTable(oid, remote_table);
  bypassed_ = table = pg::DescribeTable(oid, AccessShareLock);
  shape_ = AsDeclared(table, remote_table);
  table_sql_ = remote_name.Sql(remote.dialect());

  if (spec.transport == core::Transport::kFdw) {
    remote.CheckComplete("SELECT FROM " + table_sql_);  // the wrapper would not notice a policy
    bypassed_.reset();
    table_sql_ = table.name.Sql();
    Use(sources.Local(), spec);
    DescribeLocally();
    return;
  }
  if (spec.filter) RequireUsage(*server, "send it a filter");
  remote_table_ = remote_name;
  Use(remote, spec);
  remote.CheckComplete("SELECT" + From({}));
}

void Reader::OpenQuery(const core::JobSpec& spec, Sources& sources) {
  if (spec.server) {
    const Server server = RequireServer(*spec.server);
    RequireUsage(server, "send it a query");
    RemoteConnection& remote = sources.Remote(server);
    Use(remote, spec);
    shape_.columns = remote.DescribeQuery("SELECT *" + From({}));
    remote.CheckComplete("SELECT" + From({}));
  } else {
    Use(sources.Local(), spec);
    DescribeLocally();
  }
  RefuseClashingNames(NamesOf(shape_.columns));
  for (Column& column : shape_.columns) column.name = LocalName(column.name);
}

bool Reader::IsUnique(const core::Names& columns) const {
  const auto is_covered = [&](const pg::UniqueKey& key) {
    return !key.partial &&
           std::all_of(key.columns.begin(), key.columns.end(),
                       [&](const auto& name) { return core::Contains(columns, name); });
  };
  return shape_.keys_hold && std::any_of(shape_.keys.begin(), shape_.keys.end(), is_covered);
}

bool Reader::Uses(core::Placeholder placeholder) const {
  return (query_ && query_->Uses(placeholder)) || (filter_ && filter_->Uses(placeholder));
}

bool Reader::ReadsThroughMyWrapper() const {
  return std::any_of(relations_.begin(), relations_.end(), [](Oid relation) {
    const auto server = ServerOf(pg::DescribeTable(relation, NoLock));
    return server && server->dialect == core::Dialect::kMySql;
  });
}

void Reader::SetIncrement(std::size_t cursor, const std::string& value) {
  increment_ = connection_->Literal(columns()[cursor], value);
}

std::string Reader::Beyond(const Positions& columns, const core::Names& values, core::Side side,
                           bool inclusive) const {
  core::Names compared;
  core::Names literals;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Column& column = shape_.columns[columns[i]];
    compared.push_back(connection_->Compared(column));
    literals.push_back(connection_->Literal(column, values[i]));
  }
  return core::Beyond(compared, literals, side, inclusive);
}

std::string Reader::IsNull(std::size_t column) const {
  return connection_->IsNull(columns()[column]);
}

std::string Reader::From(const std::string& condition) const {
  const std::string instance = instance_ ? connection_->Literal({}, *instance_) : "NULL";
  const std::string filter = filter_ ? filter_->Render(increment_, instance) : "";
  return " FROM " + (query_ ? "(" + query_->Render(increment_, instance) + ") q" : table_sql_) +
         core::Where(core::AllOf({filter.empty() ? "" : "(" + filter + ")", condition}));
}

void Reader::RequireSelect(const Positions& columns) const {
  core::Names names;
  for (const std::size_t column : columns) names.push_back(shape_.columns[column].name);
  if (!bypassed_ || pg::MayAccess(*bypassed_, ACL_SELECT, names)) return;
  throw Error(sqlstate::kNoPrivilege,
              "permission denied for foreign table " + pg::DisplayName(bypassed_->name),
              "The job's owner needs SELECT on it, or on each column that the job reads.");
}

pg::Stream Reader::Read(const Request& request, Tally& tally) {
  RequireSelect(request.columns);
  Fetch fetch{{}, {}, request.key_width, invalid_char_, &tally};
  core::Names selected;
  for (const std::size_t position : request.columns) {
    const Column& column = fetch.columns.emplace_back(columns()[position]);
    // An alias that no column has, since ORDER BY prefers aliases.
    selected.push_back(
        connection_->Fetched(column) + " AS " +
        core::Identifier("#" + std::to_string(selected.size()), connection_->dialect()));
  }
  core::Names order;
  for (const std::size_t position : request.order) {
    order.push_back(connection_->Compared(columns()[position]) +
                    (request.direction == core::Side::kBelow ? " DESC" : ""));
  }
  fetch.sql = "SELECT " + core::Join(selected) + From(request.condition);
  if (!order.empty()) fetch.sql += " ORDER BY " + core::Join(order);
  if (request.limit) fetch.sql += " LIMIT " + std::to_string(*request.limit);
  if (request.offset > 0) fetch.sql += " OFFSET " + std::to_string(request.offset);
  return connection_->Stream(std::move(fetch));
}

std::optional<pg::Values> Reader::ReadOne(Request request) {
  const pg::ScratchMemory memory;
  request.limit = request.limit.value_or(1);
  Tally uncounted;
  const pg::Stream rows = Read(request, uncounted);
  std::optional<pg::Values> values;
  while (const pg::Row* row = rows->Next()) {
    values.emplace();
    for (std::size_t i = 0; i < request.columns.size(); ++i) {
      const pg::Type type = columns()[request.columns[i]].type;
      values->push_back(row->nulls[i] || uncounted.values_changed > 0
                            ? pg::Value()
                            : type.ToText(row->values[i]));
    }
  }
  return values;
}

int64 Reader::Count(const std::string& condition, const Positions& distinct) {
  core::Names compared;
  for (const std::size_t column : distinct) {
    compared.push_back(connection_->Exact(columns()[column]));
  }
  const std::string from =
      distinct.empty() ? From(condition)
                       : " FROM (SELECT DISTINCT " + core::Join(compared) + From(condition) + ") d";
  Tally uncounted;
  const pg::Stream rows =
      connection_->Stream({"SELECT count(*)" + from, {CountColumn()}, 0, {}, &uncounted});
  std::optional<int64> number;
  while (const pg::Row* row = rows->Next()) number = DatumGetInt64(row->values[0]);
  if (!number) {
    throw Error(sqlstate::kConnectionFailure, "the source gave no answer to a count of its rows",
                "Run the job again when the source is reachable.");
  }
  return *number;
}

pg::Stream Reader::CountBy(const std::string& expression, Tally& tally) {
  return connection_->Stream({"SELECT " + expression + ", count(*)" + From({}) + " GROUP BY 1",
                              {CountColumn(), CountColumn()},
                              0,
                              {},
                              &tally});
}

Horizon Reader::ReadHorizon(const Positions& columns) {
  if (query_ || filter_) return {"a query or filter can change without a write"};
  if (!remote_table_) return {"the source is not read directly"};
  for (const std::size_t position : columns) {
    const Column& column = shape_.columns[position];
    if (column.names_objects)
      return {"column " + core::Quoted(column.name) + " can change without a write"};
  }
  return static_cast<RemoteConnection*>(connection_)->ReadHorizon(*remote_table_);
}

}  // namespace tablesync::source
