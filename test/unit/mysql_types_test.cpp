#include "core/mysql_types.h"

#include <gtest/gtest.h>

#include <map>

#include "core/date_time.h"

namespace tablesync::core {
namespace {

TEST(MySqlTypes, MapToTypesThatHoldEveryValue) {
  const std::map<std::string, std::string> expected{{"tinyint(1)", "smallint"},
                                                    {"smallint(5) unsigned", "integer"},
                                                    {"mediumint unsigned", "integer"},
                                                    {"INT UNSIGNED ZEROFILL", "bigint"},
                                                    {"bigint(20) unsigned", "numeric(20,0)"},
                                                    {"year(4)", "smallint"},
                                                    {"decimal(65,30) unsigned", "numeric(65,30)"},
                                                    {"float(7,2)", "real"},
                                                    {"bit(64)", "bit(64)"},
                                                    {"char(3)", "varchar(3)"},
                                                    {"char(0)", "text"},
                                                    {"enum('int unsigned')", "text"},
                                                    {"varbinary(9)", "bytea"},
                                                    {"multipolygon", "bytea"},
                                                    {"datetime(6)", "timestamp"},
                                                    {"timestamp", "timestamptz"},
                                                    {"time /* mariadb-5.3 */", "interval"},
                                                    {"json", "jsonb"},
                                                    {"inet6", "inet"},
                                                    {"mediumtext", "text"}};
  for (const auto& [mine, ours] : expected)
    EXPECT_EQ(MapMySqlType(mine).warehouse_type, ours) << mine;
}

TEST(MySqlTypes, DatesThatDoNotExistAreNothing) {
  for (const char* text :
       {"0000-00-00", "2021-05-00", "2021-00-05 10:00:00", "2023-02-29", "0000-01-01", ""}) {
    EXPECT_EQ(ParseDateTime(text), std::nullopt) << text;
  }
  EXPECT_EQ(ParseDateTime("1970-01-02 00:00:01.5")->time_since_epoch().count(), 86'401'500'000);
}

TEST(MySqlTypes, BitsKeepTheirWidth) {
  EXPECT_EQ(BitDigits(0x102, 10), "0100000010");
  EXPECT_EQ(BitDigits(0, 3), "000");
  EXPECT_EQ(BitBytes(0x102, 10), "\x01\x02");
}

TEST(MySqlTypes, OnlyAnEscapedNulIsReplaced) {
  std::string json = R"(["a\u0000", "\\u0000"])";
  EXPECT_TRUE(ReplaceJsonNul(json, "?"));
  EXPECT_EQ(json, R"(["a?", "\\u0000"])");
  EXPECT_FALSE(ReplaceJsonNul(json, "?"));
}

}  // namespace
}  // namespace tablesync::core
