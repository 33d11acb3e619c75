// What information_schema says of MySQL tables, in three statements for many of them.
#pragma once

#include "source/expected_tables.h"
#include "source/mysql/rows.h"

namespace tablesync::source {

struct MySqlTable {
  // The name, type, character set and extras of each; the database and the table as the log spells
  // them; whether it is nullable, and its comment. None if the table does not exist.
  std::vector<pg::Values> columns;
  // For each column of each index: as for pg::CollectKeys, then whether the index is not unique,
  // and whether it is plain and has all of the column.
  std::vector<pg::Values> index_columns;
  // The estimate of its rows, its engine, the time of its creation and its comment.
  std::optional<pg::Values> facts;
};

std::vector<MySqlTable> ReadInformationSchema(MySqlSession& session, const Connection& connection,
                                              const TableNames& tables);

}  // namespace tablesync::source
