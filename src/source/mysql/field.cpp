#include "source/mysql/field.h"

#include <mysql.h>

namespace tablesync::source {
namespace {

constexpr unsigned kBinaryCharset = 63;

std::string StringType(const MYSQL_FIELD& field) {
  MARIADB_CONST_STRING name{};
  mariadb_field_attr(&name, &field, MARIADB_FIELD_ATTR_DATA_TYPE_NAME);
  if (name.length > 0) return {name.str, name.length};
  if ((field.flags & (ENUM_FLAG | SET_FLAG)) != 0) return "enum";
  return field.charsetnr == kBinaryCharset && field.type != MYSQL_TYPE_NULL ? "blob" : "text";
}

}  // namespace

std::string ColumnType(const MYSQL_FIELD& field) {
  const bool is_unsigned = (field.flags & UNSIGNED_FLAG) != 0;
  const std::string sign = is_unsigned ? " unsigned" : "";
  switch (field.type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_YEAR:
      return "tinyint";
    case MYSQL_TYPE_SHORT:
      return "smallint" + sign;
    case MYSQL_TYPE_INT24:
      return "mediumint";
    case MYSQL_TYPE_LONG:
      return "int" + sign;
    case MYSQL_TYPE_LONGLONG:
      return "bigint" + sign;
    case MYSQL_TYPE_DECIMAL:
    case MYSQL_TYPE_NEWDECIMAL:
      return "decimal";
    case MYSQL_TYPE_FLOAT:
      return "float";
    case MYSQL_TYPE_DOUBLE:
      return "double";
    case MYSQL_TYPE_BIT:
      return "bit(" + std::to_string(field.length) + ")";
    case MYSQL_TYPE_DATE:
      return "date";
    case MYSQL_TYPE_DATETIME:
      return "datetime";
    case MYSQL_TYPE_TIMESTAMP:
      return "timestamp";
    case MYSQL_TYPE_TIME:
      return "time";
    case MYSQL_TYPE_JSON:
      return "json";
    default:
      return StringType(field);
  }
}

}  // namespace tablesync::source
