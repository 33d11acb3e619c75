#include "job/constants.h"

#include "catalog/access.h"
#include "pg/relation.h"

namespace tablesync::job {

using core::Error;
namespace sqlstate = core::sqlstate;

std::vector<Constant> ParseConstants(const pg::Value& json) {
  std::vector<Constant> constants;
  if (!json) return constants;
  const auto refusal = [] {
    return Error(sqlstate::kInvalidParameter, "constants must be an object of plain values",
                 R"(Write it as '{"region": "eu"}', with strings, numbers or booleans.)");
  };
  if (!json->starts_with("{\"")) throw refusal();
  for (const pg::Values& row : catalog::Query(R"(
      SELECT key, jsonb_typeof(value), value #>> '{}' FROM jsonb_each($1::jsonb)
      ORDER BY key COLLATE "C")",
                                              {json})
                                   .rows) {
    pg::CheckNameLength(*row[0], "column name");
    pg::Type type{TEXTOID};
    if (row[1] == "number") {
      constexpr std::size_t kDigitsInBigint = 18;
      const bool is_integer =
          row[2]->find('.') == std::string::npos && row[2]->size() <= kDigitsInBigint;
      type.oid = is_integer ? INT8OID : NUMERICOID;
    } else if (row[1] == "boolean") {
      type.oid = BOOLOID;
    } else if (row[1] != "string") {
      throw refusal();
    }
    constants.push_back({.name = *row[0], .type = type, .text = *row[2]});
  }
  return constants;
}

}  // namespace tablesync::job
