// SQL Server's quoting, types and times.

#include <gtest/gtest.h>

#include <limits>

#include "core/error.h"
#include "core/sqlserver_types.h"
#include "core/user_sql.h"

namespace tablesync::core {
namespace {

constexpr Dialect kTransactSql = Dialect::kSqlServer;

TEST(SqlServerDialect, QuotesNamesAndValues) {
  EXPECT_EQ(Identifier("a[b]'", kTransactSql), "[a[b]]']");
  EXPECT_EQ(Unquoted("[a[b]]']"), "a[b]'");
  EXPECT_EQ(Literal("it's \\", kTransactSql), "N'it''s \\'");
  EXPECT_EQ(Literal("a\\\nb\\\r\n", kTransactSql),
            "(CAST(N'' AS nvarchar(max)) + N'a\\' + N'\nb\\' + N'\r\n')");
}

TEST(SqlServerDialect, ReadsUsersText) {
  const auto rendered = [](const char* text) {
    return UserSql(text, kTransactSql, "filter").Render("W", "I");
  };
  EXPECT_EQ(rendered("[a;)]]{INSTANCE}] = N'{instance}' /* ( /* ' */ */;"),
            "[a;)]]{INSTANCE}] =  I");
  EXPECT_THROW(rendered("1 = 1) DROP TABLE t SELECT (1"), Error);
  EXPECT_THROW(rendered("[a = 1"), Error);
  EXPECT_EQ(ReplaceColumns("[Old] > 1 AND n = N'old'", {"Old", "n"}, {{"Old", "[New]"}, {"n", "m"}},
                           kTransactSql),
            "[New] > 1 AND m = N'old'");
}

TEST(SqlServerTypes, HaveASeventhDigitOnlyInTimes) {
  EXPECT_TRUE(MapSqlServerType("datetime2", 27, 7).has_seventh_digit);
  EXPECT_FALSE(MapSqlServerType("datetime2", 26, 6).has_seventh_digit);
  EXPECT_FALSE(MapSqlServerType("decimal", 9, 7).has_seventh_digit);
  EXPECT_EQ(MapSqlServerType("numeric", 9, 7).warehouse_type, "numeric(9,7)");
  EXPECT_TRUE(MapSqlServerType("ntext", 0, 0).needs_cast);
}

std::string SpanOf(const char* type, int scale, std::int64_t microseconds) {
  const Span span = SqlServerTimeLiterals(MapSqlServerType(type, 0, scale), microseconds);
  return Split(span.least, '\'')[1] + " to " + Split(span.greatest, '\'')[1];
}

TEST(SqlServerTimes, SpanAllValuesThatArriveAsOne) {
  EXPECT_EQ(SpanOf("datetime2", 7, -1),
            "1969-12-31 23:59:59.9999990 to 1969-12-31 23:59:59.9999999");
  EXPECT_EQ(SpanOf("time", 6, 1), "00:00:00.0000010 to 00:00:00.0000010");
  EXPECT_EQ(SpanOf("datetime", 3, 3000),
            "1970-01-01 00:00:00.0025000 to 1970-01-01 00:00:00.0035000");
  // No value arrives as this one, so both ends are between two milliseconds.
  EXPECT_EQ(SpanOf("datetime", 3, 3001),
            "1970-01-01 00:00:00.0035000 to 1970-01-01 00:00:00.0035000");
}

TEST(SqlServerTimes, StayWithinTheServersYears) {
  using Limits = std::numeric_limits<std::int64_t>;
  EXPECT_EQ(SpanOf("date", 0, Limits::min()), "0001-01-01 to 0001-01-01");
  EXPECT_EQ(SpanOf("datetimeoffset", 7, Limits::max()),
            "9999-12-31 23:59:59.9999990 +00:00 to 9999-12-31 23:59:59.9999999 +00:00");
}

}  // namespace
}  // namespace tablesync::core
