// What MySQL statements mean for the rows of tables: those in the binary log, and CREATE TABLE.
#pragma once

#include "core/dialect.h"
#include "core/sql_tokens.h"

namespace tablesync::core {

enum class StatementReach {
  kNoRows,
  kNamedTables,  // DDL
  kAnyTable,     // through a trigger or a function, or in a way that we do not know
};
StatementReach ReachOf(std::string_view sql);

// False only if the statement cannot mean this table, whatever its character set.
bool MayName(std::string_view sql, const std::string& table);

// A foreign key with an action. InnoDB carries that out below the binary log, which has no event
// for it.
struct Cascade {
  QualifiedName parent;
  Names parent_columns;
  bool on_delete = false;
  bool on_update = false;
};

struct CreatedTable {
  std::string engine;  // in lower case
  std::vector<Cascade> cascades;
  bool is_versioned = false;  // MariaDB keeps its old rows
};
// From SHOW CREATE TABLE for a table of `schema`.
CreatedTable ParseCreateTable(std::string_view sql, const std::string& schema, Quoting quoting);

}  // namespace tablesync::core
