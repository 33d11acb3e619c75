// The type of a MySQL result's column.
#pragma once

#include <string>

struct st_mysql_field;

namespace tablesync::source {

// As information_schema would spell it.
std::string ColumnType(const st_mysql_field& field);

}  // namespace tablesync::source
