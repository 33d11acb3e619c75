// What a SqlServerConnection learns from the catalog views.
#include "source/relation_facts.h"
#include "source/sqlserver/connection.h"

namespace tablesync::source {
namespace {

constexpr const char* kIndexColumns = R"(
  FROM sys.indexes i
    JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
    JOIN sys.columns c ON c.object_id = k.object_id AND c.column_id = k.column_id
  WHERE i.type IN (1, 2, 7) AND i.is_disabled = 0 AND i.is_hypothetical = 0 AND i.has_filter = 0
    AND k.key_ordinal > 0 AND i.object_id = )";

Column SqlServerColumn(const std::string& name, const core::SqlServerType& source_type) {
  const pg::Type type = pg::Type::Parse(source_type.warehouse_type);
  return {.name = name,
          .remote_name = name,
          .declared = type,
          .type = type,
          .sqlserver_type = source_type,
          .stamps_updates = source_type.is_row_version};
}

}  // namespace

std::string SqlServerConnection::ObjectId(const core::QualifiedName& table) const {
  return "OBJECT_ID(" + TextLiteral(table.Sql(dialect())) + ")";
}

std::vector<TableEntry> SqlServerConnection::ListTables(const std::string& schema) {
  const std::vector<pg::Values> rows = Ask(R"(
      SELECT o.name, o.type FROM sys.schemas s LEFT JOIN sys.objects o
        ON o.schema_id = s.schema_id AND o.type IN ('U', 'V') AND o.is_ms_shipped = 0
      WHERE s.name = )" + TextLiteral(schema) +
                                           " ORDER BY o.name");
  if (rows.empty()) {
    throw core::Error(core::sqlstate::kUndefinedSchema,
                      "source " + core::Quoted(name_) + " has no schema " + core::Quoted(schema),
                      "Give remote_schema as the source spells it, without brackets.");
  }
  std::vector<TableEntry> tables;
  for (const pg::Values& row : rows) {
    if (row[0]) tables.push_back({.name = *row[0], .is_view = row[1]->starts_with('V')});
  }
  return tables;
}

core::Names SqlServerConnection::ListSchemas() {
  return pg::Result{.rows = Ask("SELECT DISTINCT SCHEMA_NAME(schema_id) FROM sys.objects"
                                " WHERE type IN ('U', 'V') AND is_ms_shipped = 0 ORDER BY 1")}
      .Column();
}

// An alias has the system_type_id of its base type. That of all CLR types is 240.
Columns SqlServerConnection::ColumnsOf(const core::QualifiedName& table) {
  Columns columns;
  const std::string may_read = "HAS_PERMS_BY_NAME(" + TextLiteral(table.Sql(dialect())) +
                               ", 'OBJECT', 'SELECT', name, 'COLUMN')";
  for (const pg::Values& row :
       Ask("SELECT name, CASE system_type_id WHEN 240 THEN 'udt' ELSE TYPE_NAME(system_type_id) "
           "END,"
           " [precision], scale, max_length, column_id, is_nullable, " +
           may_read + ", collation_name FROM sys.columns WHERE object_id = " + ObjectId(table) +
           " ORDER BY column_id")) {
    const std::string type = row[1].value_or("");
    Column& column = columns.emplace_back(
        SqlServerColumn(*row[0], core::MapSqlServerType(type, std::stoi(row[2].value_or("0")),
                                                        std::stoi(row[3].value_or("0")))));
    column.number = std::stoi(*row[5]);
    column.not_null = row[6] == "0";
    column.is_readable = row[7] != "0";
    // COLLATE takes no quotes.
    std::string& collation = column.sqlserver_type.collation = row[8].value_or("DATABASE_DEFAULT");
    std::erase_if(collation, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
    // ALTER COLUMN changes values only together with their type.
    column.revision = core::Join({type, row[3].value_or(""), row[4].value_or("")}, " ");
  }
  NoteRowVersions(columns);
  return columns;
}

std::optional<Shape> SqlServerConnection::Describe(const core::QualifiedName& table) {
  const std::string id = ObjectId(table);
  const std::vector<pg::Values> found =
      Ask(kObjectVersionSql + (", type, create_date, (SELECT SUM([rows]) FROM sys.partitions p"
                               " WHERE p.object_id = o.object_id AND index_id < 2)"
                               " FROM sys.objects o WHERE type IN ('U', 'V') AND object_id = " +
                               id));
  if (found.empty()) return std::nullopt;
  const pg::Values& object = found.front();
  described_.emplace(*object[0], pg::Values(object.begin(), object.begin() + 4));
  Shape shape{.columns = ColumnsOf(table)};
  if (shape.columns.empty()) return std::nullopt;
  // The catalog has a view's columns as they were when it was made, whatever its tables have now.
  if (object[4]->starts_with('V')) {
    if (std::all_of(shape.columns.begin(), shape.columns.end(),
                    [](const Column& column) { return column.is_readable; })) {
      try {
        shape.columns = DescribeQuery("SELECT * FROM " + table.Sql(dialect()));
      } catch (const core::Error& error) {
        if (!error.sqlstate.starts_with("42") && error.sqlstate != core::sqlstate::kRemoteError)
          throw;
      }
    }
    int place = 0;
    for (Column& column : shape.columns) column.number = ++place;
    shape.lengths_hold = false;
    return shape;
  }
  shape.identity = *object[0] + " " + object[5].value_or("");
  for (const Column& column : shape.columns) shape.storage += column.revision + ",";
  shape.row_estimate = std::stod(object[6].value_or("-1"));
  shape.keys = pg::CollectKeys(
      Ask("SELECT i.index_id, c.name, CASE i.is_primary_key WHEN 1 THEN 't' ELSE 'f' END,"
          " CASE c.is_nullable WHEN 1 THEN 'f' ELSE 't' END, NULL" +
          (kIndexColumns + id) +
          " AND i.is_unique = 1 ORDER BY i.is_primary_key DESC, i.index_id, k.key_ordinal"));
  return shape;
}

Comments SqlServerConnection::CommentsOf(const core::QualifiedName& table) {
  Comments comments;
  for (const pg::Values& row : Ask(R"(
      SELECT c.name, CAST(p.value AS nvarchar(4000)) FROM sys.extended_properties p
        LEFT JOIN sys.columns c ON c.object_id = p.major_id AND c.column_id = p.minor_id
      WHERE p.class = 1 AND p.name = 'MS_Description' AND p.major_id = )" +
                                   ObjectId(table))) {
    if (row[1]) comments[row[0].value_or("")] = *row[1];
  }
  return comments;
}

Indexes SqlServerConnection::IndexesOf(const core::QualifiedName& table) {
  return CollectIndexes(Ask("SELECT i.index_id, c.name" + (kIndexColumns + ObjectId(table)) +
                            " ORDER BY i.index_id, k.key_ordinal"));
}

Columns SqlServerConnection::DescribeQuery(const std::string& sql) {
  const std::string utf8 = ToUtf8("SELECT TOP (0) * FROM (" + sql + ") q");
  std::vector<SqlServerSession::ResultColumn> found;
  InLocalEncoding([&] {
    session_.Start(utf8);
    found = session_.Columns();
    for (SqlServerSession::Fields no_row; session_.Next(no_row);) {
    }
  });
  Columns columns;
  for (const auto& [name, type] : found) columns.push_back(SqlServerColumn(FromUtf8(name), type));
  NoteRowVersions(columns);
  return columns;
}

}  // namespace tablesync::source
