// What information_schema says of MySQL tables, in three statements for many of them.
#pragma once

#include "source/expected_tables.h"
#include "source/mysql/rows.h"

namespace tablesync::source {

struct MySqlColumn {
  std::string name;
  std::string type;         // such as "int(10) unsigned"
  pg::Value character_set;  // nothing unless it holds text
  std::string extra;        // in lower case, such as "virtual generated"
  bool not_null;
  std::string comment;
};

struct MySqlFacts {
  double row_estimate;
  pg::Value engine;  // nothing for a view
  std::string created_at;
  std::string comment;
};

struct MySqlTable {
  core::QualifiedName logged_name;   // as the binary log spells it
  std::vector<MySqlColumn> columns;  // none if the table does not exist
  // For each column of each index: as for pg::CollectKeys, then whether the index is not unique,
  // and whether it is plain and has all of the column.
  std::vector<pg::Values> index_columns;
  std::optional<MySqlFacts> facts;
};

std::vector<MySqlTable> ReadInformationSchema(MySqlSession& session, const Connection& connection,
                                              const TableNames& tables);

}  // namespace tablesync::source
