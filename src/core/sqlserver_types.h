// SQL Server's types and values, in PostgreSQL's terms.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/keyset.h"

namespace tablesync::core {

enum class SqlServerKind {
  kOther,
  kBit,
  kNumber,
  kReal,
  kFloat,
  kText,
  kBinary,
  kDate,
  kTime,
  kDateTime,  // it counts in 300ths of a second, and is shown to the nearest millisecond
  kDateTime2,
  kDateTimeOffset,
  kVariant
};

struct SqlServerType {
  std::string warehouse_type;
  SqlServerKind kind = SqlServerKind::kOther;
  bool is_unicode = true;
  bool needs_cast = false;  // before it can be compared, as `text` and `xml` do
  bool has_seventh_digit = false;
  bool is_row_version = false;
  std::string collation;  // of text that is not Unicode
};

// `name` is that of a system type, or "udt" for hierarchyid, the spatial types and their kin.
SqlServerType MapSqlServerType(std::string_view name, int precision, int scale);

// The server's unit of time. A point in time counts from 1970, and a time of day from midnight.
using Ticks = std::int64_t;
inline constexpr Ticks kTicksPerMicrosecond = 10;
inline constexpr Ticks kTicksPerDay = Ticks{86'400} * 1'000'000 * kTicksPerMicrosecond;

// As 2026-01-31 14:30:00.1234567, or the part of that which `kind` has.
std::string SqlServerTimeText(SqlServerKind kind, Ticks time);

// The source's values that arrive as this one. A time beyond the years 1 to 9999 counts as the
// first or the last.
Span SqlServerTimeLiterals(const SqlServerType& type, std::int64_t microseconds);

// An amount in ten-thousandths.
std::string SqlServerMoneyText(std::int64_t amount);

}  // namespace tablesync::core
