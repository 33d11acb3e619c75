// Questions about a PostgreSQL relation, which read the same at a source and in the warehouse.
#pragma once

#include "pg/spi.h"
#include "source/shape.h"

namespace tablesync::source {

// Runs a query, in which given.schema_name and given.table_name name the relation.
using AskAbout = std::function<std::vector<pg::Values>(const std::string& sql)>;

// Select items for the identity and the storage of the pg_class row `c`.
extern const char* const kIdentityAndStorageSql;

// Fills in those two, and the number and revision of each column.
void ReadIdentity(const AskAbout& ask, Shape& shape);
Comments ReadComments(const AskAbout& ask);
Indexes ReadIndexes(const AskAbout& ask);

// From rows of (index, column), in that order.
Indexes CollectIndexes(const std::vector<pg::Values>& rows);

}  // namespace tablesync::source
