#include "catalog/managed.h"

namespace tablesync::catalog {

std::optional<source::ServerNotes> FindSource(const std::string& name) {
  const pg::Result found = Query(
      "SELECT remote_schema, sslmode, schema_is_given, capture, publication, slot"
      " FROM tablesync.source WHERE name = $1",
      {name});
  if (found.rows.empty()) return std::nullopt;
  const pg::Values& row = found.rows[0];
  return source::ServerNotes{
      .remote_schema = *row[0],
      .sslmode = *row[1],
      .schema_is_given = row[2] ? std::optional(row[2] == "t") : std::nullopt,
      .captures = row[3] == "log",
      .publication = *row[4],
      .slot = *row[5]};
}

source::ServerNotes NotesOfServer(const std::string& name) {
  return FindSource(name).value_or(source::ServerNotes());
}

void SaveSource(const std::string& name, const source::ServerNotes& notes) {
  Query(R"(
      INSERT INTO tablesync.source VALUES ($1, $2, $3, $4::boolean, $5, $6, $7) ON CONFLICT (name)
      DO UPDATE SET remote_schema = excluded.remote_schema, sslmode = excluded.sslmode,
                    schema_is_given = excluded.schema_is_given,
        capture = excluded.capture, publication = excluded.publication, slot = excluded.slot)",
        {name, notes.remote_schema, notes.sslmode,
         notes.schema_is_given ? pg::Value(*notes.schema_is_given ? "t" : "f") : std::nullopt,
         notes.captures ? "log" : "none", notes.publication, notes.slot});
}

void DeleteSource(const std::string& name) {
  SaveManagedTables(name, {});
  Query("DELETE FROM tablesync.table_rule WHERE source = $1", {name});
  Query("DELETE FROM tablesync.rule_table WHERE source = $1", {name});
  Query("DELETE FROM tablesync.source WHERE name = $1", {name});
}

bool IsManaged(const core::QualifiedName& table) {
  return Query("SELECT FROM tablesync.source_table WHERE source = $1 AND name = $2",
               {table.schema, table.name})
             .processed > 0;
}

std::vector<source::TableEntry> ManagedTables(const std::string& source) {
  std::vector<source::TableEntry> tables;
  for (const pg::Values& row :
       Query("SELECT name, is_view FROM tablesync.source_table WHERE source = $1"
             " ORDER BY name COLLATE \"C\"",
             {source})
           .rows) {
    tables.push_back({.name = *row[0], .is_view = row[1] == "t"});
  }
  return tables;
}

void SaveManagedTables(const std::string& source, const std::vector<source::TableEntry>& tables) {
  Query("DELETE FROM tablesync.source_table WHERE source = $1", {source});
  for (const source::TableEntry& table : tables) {
    Query("INSERT INTO tablesync.source_table VALUES ($1, $2, $3::boolean)",
          {source, table.name, table.is_view ? "t" : "f"});
  }
}

}  // namespace tablesync::catalog
