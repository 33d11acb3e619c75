#include "source/reader.h"

#include "pg/foreign_scans.h"
#include "source/foreign_table.h"

namespace tablesync::source {

using core::Error;
namespace sqlstate = core::sqlstate;

namespace {

Column CountColumn() {
  return {.name = "count",
          .remote_name = "count",
          .declared = {INT8OID},
          .type = {INT8OID},
          .not_null = true,
          .binary = true};
}

// The options that say where rows come from, in the spelling of the common wrappers.
std::string AddressOf(const core::Options& options) {
  std::string address;
  for (const char* name :
       {"service", "host", "hostaddr", "servername", "dbserver", "datasource", "port", "dbname",
        "database", "schema_name", "table_name", "schema", "table"}) {
    if (options.contains(name)) address += std::string(name) + "=" + options.at(name) + " ";
  }
  return address;
}

}  // namespace

Reader::Reader(const core::Options& options, Sources& sources, pg::Value instance)
    : sources_(sources), instance_(std::move(instance)) {
  const core::JobSpec spec(options);
  invalid_char_ = spec.invalid_char;
  forward_ = spec.Descending() ? core::Side::kBelow : core::Side::kAbove;
  includes_watermark_ = spec.IncludesWatermark();
  if (!spec.columns.empty() || !spec.except_columns.empty()) privacy_ = Privacy::kLeavesColumnsOut;
  if (spec.transform) privacy_ = Privacy::kTransforms;
  if (spec.source) {
    OpenRelation(spec);
  } else if (spec.server) {
    server_ = RequireServer(*spec.server);
    RequireUsage(*server_, "send it a query");
    remote_ = &sources.Remote(*server_);
    Use(*remote_, spec);
  } else {
    Use(sources.Local(), spec);
  }
  try {
    IsDirect() ? Connected().LockBeforeSnapshot(From({})) : LockWrappedTables();
  } catch (const Error& error) {
    if (error.sqlstate == sqlstate::kUndefinedTable && table_) DescribeRemoteTable();  // says more
    throw;
  }
}

// A foreign table is not locked here yet, since its columns may have to be brought up to date.
void Reader::LockWrappedTables() {
  const bool has_subquery =
      filter_ && core::Contains(core::Tokens(core::Lower(UserSqlText()), dialect()), "select");
  if (server_ && !has_subquery) {
    sources_.LendToWrapper({{.table = table_->oid, .role = GetUserId()}});
    return;
  }
  const std::string from = query_ || has_subquery ? From({}) : " FROM " + table_sql_;
  sources_.LendToWrapper(pg::DescribeQuery("SELECT *" + from).foreign_tables);
}

void Reader::Use(Connection& connection, const core::JobSpec& spec) {
  connection_ = &connection;
  if (spec.query) query_.emplace(*spec.query, connection.dialect(), "query", connection.quoting());
  if (spec.filter)
    filter_.emplace(*spec.filter, connection.dialect(), "filter", connection.quoting());
  const bool has_value = spec.start_value && !spec.StartsAtTarget();
  increment_ = has_value ? connection.TextLiteral(*spec.start_value) : "NULL";
}

void Reader::OpenRelation(const core::JobSpec& spec) {
  const core::QualifiedName name = pg::ResolveName(*spec.source);
  if (!OidIsValid(pg::FindRelation(name))) {
    throw TableGone(sqlstate::kUndefinedTable, "relation " + *spec.source + " does not exist",
                    "Alter the job's source, or drop the job.");
  }
  table_ = pg::DescribeTable(pg::RequireRelation(name), NoLock);
  if (!table_->has_children) server_ = ServerOf(*table_);
  // Its server may have a name that only freetds.conf knows.
  if (server_ && server_->wrapper == "tds_fdw" && spec.transport == core::Transport::kFdw)
    server_.reset();
  if (server_) {
    // Before connecting, so that a role without any right learns nothing about the source.
    if (pg::Call(pg_attribute_aclcheck_all, table_->oid, GetUserId(), ACL_SELECT, ACLMASK_ANY) !=
        ACLCHECK_OK) {
      RequireSelect({});
    }
    remote_ = &sources_.Remote(*server_);
  }
  if (!server_ || spec.transport == core::Transport::kFdw) {
    if (server_) remote_->Expect(RemoteName());
    table_sql_ = table_->name.Sql();
    Use(sources_.Local(), spec);
    return;
  }
  if (spec.filter) RequireUsage(*server_, "send it a filter");
  const core::QualifiedName remote_name = RemoteName();
  remote_->ExpectToRead(remote_name, spec.filter.has_value());
  table_sql_ = remote_name.Sql(remote_->dialect());
  Use(*remote_, spec);
}

core::QualifiedName Reader::RemoteName() const { return RemoteNameOf(*table_, *server_); }

Connection& Reader::Connected() {
  if (IsDirect()) remote_->UseSchema(sources_.NotesOf(*server_).remote_schema);
  return *connection_;
}

bool Reader::Uses(core::Placeholder placeholder) const {
  return (query_ && query_->Uses(placeholder)) || (filter_ && filter_->Uses(placeholder));
}

bool Reader::ReadsThrough(const std::string& wrapper) const {
  return std::any_of(shape_.relations.begin(), shape_.relations.end(), [&](Oid relation) {
    return pg::Call(get_rel_relkind, relation) == RELKIND_FOREIGN_TABLE &&
           pg::WrapperOfServer(pg::Call(GetForeignTable, relation)->serverid) == wrapper;
  });
}

std::string Reader::Origin() const {
  std::set<std::string> origins;
  std::set<Oid> tables = shape_.relations;
  if (table_) tables.insert(table_->oid);
  if (server_ && query_) origins.insert(AddressOf(server_->options));
  for (const Oid relation : tables) {
    if (pg::Call(get_rel_relkind, relation) != RELKIND_FOREIGN_TABLE) continue;
    const ForeignTable* table = pg::Call(GetForeignTable, relation);
    origins.insert(AddressOf(DescribeServer(table->serverid).options) +
                   AddressOf(OptionsOf(table->options)));
  }
  // Only a digest, since a wrapper's address may hold a password.
  return std::to_string(pg::HashBytes(core::Join({origins.begin(), origins.end()})));
}

void Reader::SetIncrement(std::size_t cursor, const std::string& value) {
  increment_ = IncrementLiteral(cursor, value);
}

std::string Reader::IncrementLiteral(std::size_t cursor, const std::string& value) const {
  return connection_->Literals(columns()[cursor], value).Bound(forward_, includes_watermark_);
}

std::string Reader::Beyond(const Positions& columns, const core::Names& values, core::Side side,
                           bool inclusive) const {
  core::Names compared;
  core::Spans literals;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Column& column = shape_.columns[columns[i]];
    compared.push_back(connection_->Compared(column));
    literals.push_back(connection_->Literals(column, values[i]));
  }
  return core::Beyond(compared, literals, side, inclusive);
}

std::string Reader::IsNull(std::size_t column) const {
  return connection_->IsNull(columns()[column]);
}

std::string Reader::IsSettled(std::size_t column) const {
  return connection_->IsSettled(columns()[column]);
}

std::string Reader::Among(const Positions& columns, const std::vector<core::Names>& rows) const {
  core::Names compared;
  for (const std::size_t column : columns)
    compared.push_back(connection_->Compared(shape_.columns[column]));
  std::vector<core::Spans> literals;
  for (const core::Names& row : rows) {
    core::Spans& spans = literals.emplace_back();
    for (std::size_t i = 0; i < columns.size(); ++i)
      spans.push_back(connection_->Literals(shape_.columns[columns[i]], row[i]));
  }
  if (!IsDirect() || !shape_.is_partitioned) return core::Among(compared, literals);
  // The first row finds nothing, and gives the others their types.
  core::Names types;
  for (const std::string& column : compared)
    types.push_back("(NULL::" + table_sql_ + ")." + column);
  return core::AmongValues(compared, types, literals);
}

bool Reader::CanFindBy(std::size_t column) const {
  const Column& found = columns()[column];
  return !found.names_objects && !found.sorts_otherwise &&
         found.type.Category() != TYPCATEGORY_COMPOSITE &&
         !(invalid_char_ && found.type.IsString());
}

std::string Reader::UserSqlText() const {
  if (!HasUserSql()) return "";
  return (query_ ? *query_ : *filter_).Render("", "") + " ";
}

std::string Reader::From(const std::string& condition, const pg::Value& increment) const {
  const std::string start = increment.value_or(increment_);
  const std::string instance = instance_ ? connection_->TextLiteral(*instance_) : "NULL";
  const std::string filter = filter_ ? filter_->Render(start, instance) : "";
  return " FROM " + (query_ ? "(" + query_->Render(start, instance) + ") q" : table_sql_) +
         core::Where(core::AllOf({filter.empty() ? "" : "(" + filter + ")", condition}));
}

void Reader::RequireSelect(const Positions& columns) const {
  core::Names names;
  for (const std::size_t column : columns) names.push_back(shape_.columns[column].name);
  // A direct read bypasses the foreign table, so only we can check its privileges.
  if (!table_ || connection_ == &sources_.Local() || pg::MayAccess(*table_, ACL_SELECT, names))
    return;
  throw Error(sqlstate::kNoPrivilege,
              "permission denied for foreign table " + pg::DisplayName(table_->name),
              "The job's owner needs SELECT on it, or on each column that the job reads.");
}

pg::Stream Reader::Read(const Request& request, ReadStats& stats) {
  RequireSelect(request.columns);
  Select select{.from = From(request.condition, request.increment),
                .direction = request.direction,
                .limit = request.limit,
                .offset = request.offset};
  for (const std::size_t position : request.columns) select.columns.push_back(columns()[position]);
  for (const std::size_t position : request.order) select.order.push_back(columns()[position]);
  return StreamWith(privacy_, Connected(),
                    {.sql = connection_->Sql(select),
                     .columns = select.columns,
                     .key_width = request.key_width,
                     .invalid_char = invalid_char_,
                     .by_index = request.by_index,
                     .reads_only_table = reads_only_table_,
                     .table_rows = request.table_rows,
                     .count_sql = "SELECT count(*)" + From({}),
                     .stats = &stats,
                     .set_aside = request.set_aside});
}

std::optional<pg::Values> Reader::ReadOne(Request request) {
  const pg::ScratchMemory memory;
  request.limit = request.limit.value_or(1);
  ReadStats uncounted;
  const pg::Stream rows = Read(request, uncounted);
  std::optional<pg::Values> values;
  while (const pg::Row* row = rows->Next()) {
    values.emplace();
    // A time that was cut is sent back as the span of all that are cut to it.
    const bool is_changed = uncounted.values_changed > uncounted.cut_times;
    for (std::size_t i = 0; i < request.columns.size(); ++i) {
      const pg::Type type = columns()[request.columns[i]].type;
      values->push_back(row->nulls[i] || is_changed ? pg::Value() : type.ToText(row->values[i]));
    }
  }
  return values;
}

int64 Reader::Count(const std::string& condition, const Positions& distinct) {
  core::Names compared;
  for (const std::size_t column : distinct) {
    compared.push_back(connection_->Exact(columns()[column]) + " AS " + pg::StoreColumn(column));
  }
  const std::string from =
      distinct.empty() ? From(condition)
                       : " FROM (SELECT DISTINCT " + core::Join(compared) + From(condition) + ") d";
  ReadStats uncounted;
  const pg::Stream rows = StreamWith(privacy_, Connected(),
                                     {.sql = "SELECT " + connection_->CountSql() + from,
                                      .columns = {CountColumn()},
                                      .reads_only_table = reads_only_table_,
                                      .stats = &uncounted});
  std::optional<int64> number;
  while (const pg::Row* row = rows->Next()) number = DatumGetInt64(row->values[0]);
  if (!number) {
    throw Error(sqlstate::kConnectionFailure, "the source gave no answer to a count of its rows",
                "Run the job again when the source is reachable.");
  }
  return *number;
}

pg::Stream Reader::CountBy(const std::string& expression, ReadStats& stats) {
  return StreamWith(privacy_, Connected(),
                    {.sql = "SELECT " + expression + ", count(*)" + From({}) + " GROUP BY 1",
                     .columns = {CountColumn(), CountColumn()},
                     .reads_only_table = reads_only_table_,
                     .stats = &stats});
}

std::optional<Server> DirectServerOf(const core::JobSpec& spec) {
  const Oid oid = spec.source && spec.transport != core::Transport::kFdw
                      ? pg::FindRelation(pg::ResolveName(*spec.source))
                      : InvalidOid;
  if (!OidIsValid(oid)) return std::nullopt;
  const pg::Table table = pg::DescribeTable(oid, NoLock);
  return table.has_children ? std::nullopt : ServerOf(table);
}

}  // namespace tablesync::source
