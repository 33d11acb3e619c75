// How a Reader finds the shape of its source.
#include "pg/session.h"
#include "source/foreign_table.h"
#include "source/reader.h"

namespace tablesync::source {

using core::Error;
namespace sqlstate = core::sqlstate;

namespace {

// A bad row is asked for again from start_value on, where a LIMIT would hide it.
void RefuseLimit(const core::Names& tokens) {
  for (const std::string& token : tokens) {
    if (!core::Contains({"limit", "fetch"}, core::Lower(token))) continue;
    throw core::OptionError(
        sqlstate::kInvalidParameter,
        "a query with {INCREMENTVALUE} and " + token + " cannot set bad rows aside",
        "Take that clause out, and give the job max_rows instead.");
  }
}

}  // namespace

void Reader::Describe(const std::function<bool(const core::QualifiedName&)>& is_managed) {
  Connected();
  if (table_ && server_) {
    DescribeForeignTable(is_managed(table_->name));
  } else if (server_) {
    shape_.columns = remote_->DescribeQuery("SELECT *" + From({}));
  }
  if (!IsDirect()) DescribeLocally(query_ ? From({}) : " FROM " + table_sql_);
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
  if (IsDirect()) {
    // A filter may leave out most partitions, which then need no lock.
    reads_only_table_ =
        shape_.is_partitioned ? !filter_ : shape_.is_one_heap && FilterDependsOnlyOnRow();
    remote_->PrepareToRead(
        {.from = From({}),
         .user_sql = UserSqlText(),
         .only_table = reads_only_table_ ? std::optional(RemoteName()) : std::nullopt});
    DistrustLengths();
    shape_.rows_may_move = remote_->MayMissRows();
  } else {
    shape_.rows_may_move = sources_.LentMayMissRows(foreign_reads_);
    if (filter_) DescribeLocally(From({}));
    sources_.WatchWrapper(foreign_reads_);
  }
  shape_.uses_increment = Uses(core::Placeholder::kIncrementValue);
  if (shape_.uses_increment && spec.sets_aside)
    RefuseLimit(core::Tokens(UserSqlText(), dialect(), quoting()));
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
    if (error.sqlstate != sqlstate::kDependentObjects || !IsDirect()) throw;
    is_behind = true;
  }
  table_ = pg::DescribeTable(table_->oid, AccessShareLock);
  shape_ = is_behind && IsDirect() ? AsIfFollowed(remote_table) : AsDeclared(*table_, remote_table);
}

Shape Reader::DescribeRemoteTable() {
  const core::QualifiedName name = RemoteName();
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
    shape_.columns.push_back(
        {.name = query.names[i],
         .remote_name = query.names[i],
         .declared = query.types[i].Base(),
         .type = query.types[i],
         .stamps_updates = known.stamps_updates && known.type.IsDateOrTimestamp(),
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
    return pg::ExecutePrepared(
               "SELECT answer.* FROM (VALUES ($1, $2)) given (schema_name, table_name), LATERAL (" +
                   sql + ") answer",
               {table_->name.schema, table_->name.name})
        .rows;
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
  for (const auto& [name, text] :
       server_ ? remote_->CommentsOf(RemoteName()) : source::ReadComments(AskWarehouse())) {
    if (name.empty() || !NameFor(name).empty()) comments[NameFor(name)] = text;
  }
  return comments;
}

Indexes Reader::ReadIndexes() {
  if (!table_) return {};
  Indexes indexes =
      server_ ? remote_->IndexesOf(RemoteName()) : source::ReadIndexes(AskWarehouse());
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

}  // namespace tablesync::source
