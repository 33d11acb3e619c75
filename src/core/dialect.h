// The only place where names and values become SQL text.
#pragma once

#include <string>
#include <string_view>

#include "core/text.h"

namespace tablesync::core {

// Each use is a switch without a default, so the compiler lists the places that a new one needs.
enum class Dialect { kPostgres, kMySql, kSqlServer };

std::string Identifier(std::string_view name, Dialect dialect = Dialect::kPostgres);
std::string IdentifierList(const Names& names);

// Safe whatever standard_conforming_strings or sql_mode say. For MySQL, `value` is UTF-8.
std::string Literal(std::string_view value, Dialect dialect = Dialect::kPostgres);
std::string Hex(std::string_view bytes);
std::string MySqlBinaryLiteral(std::string_view bytes);
// Bare if it is a plain decimal number.
std::string NumberLiteral(std::string_view number, Dialect dialect);

// Conditions joined by AND or OR. An empty string stands for no condition.
std::string AllOf(const Names& conditions);
std::string AnyOf(const Names& conditions);
std::string Where(const std::string& condition);

struct QualifiedName {
  std::string schema;
  std::string name;

  [[nodiscard]] std::string Sql(Dialect dialect = Dialect::kPostgres) const {
    return Identifier(schema, dialect) + "." + Identifier(name, dialect);
  }
  bool operator==(const QualifiedName&) const = default;
};

}  // namespace tablesync::core
