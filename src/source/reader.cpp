#include "source/reader.h"

#include "pg/foreign_scans.h"
#include "pg/session.h"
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
    Connected().LockBeforeSnapshot(From({}));
  } catch (const Error& error) {
    if (error.sqlstate == sqlstate::kUndefinedTable && table_) DescribeRemoteTable();  // says more
    throw;
  }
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
  if (server_) {
    // Before connecting, so that a role without any right learns nothing about the source.
    if (pg::Call(pg_attribute_aclcheck_all, table_->oid, GetUserId(), ACL_SELECT, ACLMASK_ANY) !=
        ACLCHECK_OK) {
      RequireSelect({});
    }
    remote_ = &sources_.Remote(*server_);
  }
  if (!server_ || spec.transport == core::Transport::kFdw) {
    table_sql_ = table_->name.Sql();
    Use(sources_.Local(), spec);
    return;
  }
  if (spec.filter) RequireUsage(*server_, "send it a filter");
  table_sql_ = RemoteNameOf(*table_, *server_).Sql(remote_->dialect());
  Use(*remote_, spec);
}

Connection& Reader::Connected() {
  if (connection_ == remote_) remote_->UseSchema(sources_.NotesOf(*server_).remote_schema);
  return *connection_;
}

void Reader::Describe(const std::function<bool(const core::QualifiedName&)>& is_managed) {
  Connected();
  if (table_ && server_) {
    DescribeForeignTable(is_managed(table_->name));
  } else if (server_) {
    shape_.columns = remote_->DescribeQuery("SELECT *" + From({}));
  }
  if (connection_ != remote_) DescribeLocally(query_ ? From({}) : " FROM " + table_sql_);
  if (!query_) return;
  RefuseClashingNames(NamesOf(shape_.columns));
  int place = 0;
  for (Column& column : shape_.columns) {
    column.name = LocalName(column.name);
    column.number = ++place;
  }
}

void Reader::Prepare(const core::Options& options) {
  const core::JobSpec spec(options);
  Use(Connected(), spec);
  if (connection_ == remote_) {
    remote_->PrepareToRead(From({}), UserSqlText());
    DistrustLengths();
  } else {
    if (filter_) DescribeLocally(From({}));
    sources_.WatchWrapper(foreign_reads_);
  }
  shape_.uses_increment = Uses(core::Placeholder::kIncrementValue);
  shape_.uses_instance = Uses(core::Placeholder::kInstance);
  const core::Names names = NamesOf(shape_.columns);
  for (const auto& [name, expression] :
       spec.transform ? pg::FromJson(*spec.transform) : core::Options()) {
    if (const auto found = FindColumn(names, name)) shape_.columns[*found].is_private = true;
  }
}

// A direct read has no need of the foreign table's columns, and goes on if they cannot be altered.
void Reader::DescribeForeignTable(bool is_managed) {
  const Shape remote_table = DescribeRemoteTable();
  RefuseClashingNames(NamesOf(remote_table.columns));
  bool is_behind = is_managed && XactReadOnly && pg::ActsFor(table_->owner);
  try {
    if (is_managed && !XactReadOnly) FollowRemoteTable(table_->oid, remote_table);
  } catch (const Error& error) {
    if (error.sqlstate != sqlstate::kDependentObjects || connection_ != remote_) throw;
    is_behind = true;
  }
  table_ = pg::DescribeTable(table_->oid, AccessShareLock);
  shape_ = is_behind && connection_ == remote_ ? AsIfFollowed(remote_table)
                                               : AsDeclared(*table_, remote_table);
}

Shape Reader::DescribeRemoteTable() {
  const core::QualifiedName name = RemoteNameOf(*table_, *server_);
  if (std::optional<Shape> described = remote_->Describe(name)) return *described;
  throw TableGone(
      sqlstate::kUndefinedTable,
      "source " + core::Quoted(server_->name) + " has no table " + pg::DisplayName(name),
      "If it was renamed, call sync_refresh_source and alter the job's source. If it is gone, "
      "drop the job.");
}

void Reader::DescribeLocally(const std::string& from) {
  const pg::QueryShape query = sources_.Local().Describe("SELECT *" + from, UserSqlText());
  const Columns remote = std::exchange(shape_.columns, {});
  for (std::size_t i = 0; i < query.names.size(); ++i) {
    const Column known = i < remote.size() ? remote[i] : Column();
    shape_.columns.push_back({.name = query.names[i],
                              .remote_name = query.names[i],
                              .declared = query.types[i].Base(),
                              .type = query.types[i],
                              .stamps_updates = known.stamps_updates,
                              .number = known.number,
                              .revision = known.revision});
  }
  shape_.relations = query.relations;
  foreign_reads_ = query.foreign_tables;
  if (!table_ || server_) return;
  // Anew: while we waited for its lock, another table may have been given the name.
  table_ = pg::DescribeTable(pg::RequireRelation(table_->name), NoLock);
  shape_.keys = pg::UniqueKeys(table_->oid);
  shape_.keys_hold = !table_->has_children || table_->kind == RELKIND_PARTITIONED_TABLE;
  shape_.row_estimate = table_->row_estimate;
  ReadIdentity(AskWarehouse(), shape_);
}

AskAbout Reader::AskWarehouse() const {
  return [this](const std::string& sql) {
    return pg::ExecutePrepared(sql, {table_->name.schema, table_->name.name}).rows;
  };
}

// Empty for a column that the foreign table lacks.
std::string Reader::NameFor(const std::string& remote_name) const {
  for (const Column& column : columns()) {
    if (column.remote_name == remote_name) return column.name;
  }
  return "";
}

Comments Reader::ReadComments() {
  if (!table_) return {};
  Comments comments;
  for (const auto& [name, text] : server_ ? remote_->CommentsOf(RemoteNameOf(*table_, *server_))
                                          : source::ReadComments(AskWarehouse())) {
    if (name.empty() || !NameFor(name).empty()) comments[NameFor(name)] = text;
  }
  return comments;
}

Indexes Reader::ReadIndexes() {
  if (!table_) return {};
  Indexes indexes = server_ ? remote_->IndexesOf(RemoteNameOf(*table_, *server_))
                            : source::ReadIndexes(AskWarehouse());
  for (core::Names& index : indexes) {
    for (std::string& name : index) name = NameFor(name);
  }
  return indexes;
}

// A value whose type has the target's limit is stored unchecked. So where a value may arrive
// longer than the source's column allows, its type must not claim that limit.
void Reader::DistrustLengths() {
  const bool text_keeps_length = !invalid_char_ && remote_->CountsAsWarehouse();
  for (Column& column : shape_.columns) {
    const Oid element = pg::Call(get_element_type, column.type.oid);
    const bool is_text = pg::Type{OidIsValid(element) ? element : column.type.oid}.IsString();
    if (!shape_.lengths_hold || (is_text && !text_keeps_length)) column.type.typmod = -1;
  }
}

bool Reader::Uses(core::Placeholder placeholder) const {
  return (query_ && query_->Uses(placeholder)) || (filter_ && filter_->Uses(placeholder));
}

bool Reader::ReadsThrough(const std::string& wrapper) const {
  return std::any_of(shape_.relations.begin(), shape_.relations.end(), [&](Oid relation) {
    return pg::Call(get_rel_relkind, relation) == RELKIND_FOREIGN_TABLE &&
           pg::HandlerOfServer(pg::Call(GetForeignTable, relation)->serverid) ==
               wrapper + "_handler";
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
  const std::string all = core::Join({origins.begin(), origins.end()});
  return std::to_string(hash_bytes_extended(reinterpret_cast<const unsigned char*>(all.data()),
                                            static_cast<int>(all.size()), 0));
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

std::string Reader::UserSqlText() const {
  if (!HasUserSql()) return "";
  return (query_ ? *query_ : *filter_).Render("", "") + " ";
}

std::string Reader::From(const std::string& condition) const {
  const std::string instance = instance_ ? connection_->TextLiteral(*instance_) : "NULL";
  const std::string filter = filter_ ? filter_->Render(increment_, instance) : "";
  return " FROM " + (query_ ? "(" + query_->Render(increment_, instance) + ") q" : table_sql_) +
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
  Select select{.from = From(request.condition),
                .direction = request.direction,
                .limit = request.limit,
                .offset = request.offset};
  for (const std::size_t position : request.columns) select.columns.push_back(columns()[position]);
  for (const std::size_t position : request.order) select.order.push_back(columns()[position]);
  return Connected().Stream({.sql = connection_->Sql(select),
                             .columns = select.columns,
                             .key_width = request.key_width,
                             .invalid_char = invalid_char_,
                             .stats = &stats});
}

std::optional<pg::Values> Reader::ReadOne(Request request) {
  const pg::ScratchMemory memory;
  request.limit = request.limit.value_or(1);
  ReadStats uncounted;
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
  ReadStats uncounted;
  const pg::Stream rows = Connected().Stream(
      {.sql = "SELECT count(*)" + from, .columns = {CountColumn()}, .stats = &uncounted});
  std::optional<int64> number;
  while (const pg::Row* row = rows->Next()) number = DatumGetInt64(row->values[0]);
  if (!number) {
    throw Error(sqlstate::kConnectionFailure, "the source gave no answer to a count of its rows",
                "Run the job again when the source is reachable.");
  }
  return *number;
}

pg::Stream Reader::CountBy(const std::string& expression, ReadStats& stats) {
  return Connected().Stream(
      {.sql = "SELECT " + expression + ", count(*)" + From({}) + " GROUP BY 1",
       .columns = {CountColumn(), CountColumn()},
       .stats = &stats});
}

Horizon Reader::ReadHorizon(const Positions& columns) {
  if (HasUserSql()) return {.obstacle = "a query or filter can change without a write"};
  if (connection_ != remote_) return {.obstacle = "the source is not read directly"};
  for (const std::size_t position : columns) {
    const Column& column = shape_.columns[position];
    if (column.names_objects)
      return {.obstacle = "column " + core::Quoted(column.name) + " can change without a write"};
  }
  return remote_->ReadHorizon(RemoteNameOf(*table_, *server_));
}

}  // namespace tablesync::source
