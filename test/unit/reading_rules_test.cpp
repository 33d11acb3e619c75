#include <gtest/gtest.h>

#include "core/auto_cursor.h"
#include "core/mysql_session_rules.h"
#include "core/mysql_types.h"
#include "core/user_sql.h"

namespace tablesync::core {
namespace {

TEST(AutoCursor, TakesOnlyANameThatIsAboutTheWholeRow) {
  for (const char* name : {"updated_at", "ModifiedDate", "last_update", "LAST_MODIFIED_ON",
                           "date_modified", "SystemModified", "updatedAtUtc", "Last Updated"}) {
    EXPECT_TRUE(NamesRowChange(name)) << name;
  }
  for (const char* name : {"avatar_updated_at", "password_modified", "created_at", "next_update",
                           "update_due_at", "date", ""}) {
    EXPECT_FALSE(NamesRowChange(name)) << name;
  }
}

TEST(MySqlSession, KeepsTheModesThatGiveAFilterItsMeaning) {
  EXPECT_EQ(ReadingSqlMode("PIPES_AS_CONCAT,STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES,NO_ZERO_DATE"),
            "PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES");
  EXPECT_EQ(ReadingSqlMode(""), "");
}

TEST(MySqlSession, QuotesAsItsModeSays) {
  const std::string filter = R"(p = 'C:\' AND id = {INSTANCE})";
  EXPECT_TRUE(UserSql(filter, Dialect::kMySql, "filter", QuotingOf("NO_BACKSLASH_ESCAPES"))
                  .Uses(Placeholder::kInstance));
  EXPECT_ANY_THROW(UserSql(filter, Dialect::kMySql, "filter", QuotingOf("ANSI_QUOTES")));
}

TEST(MySqlTypes, ALostCharacterIsToldFromAQuestionMark) {
  std::string text;
  EXPECT_FALSE(Unescape("why!q!!q", "_", text));
  EXPECT_EQ(text, "why?!q");
  EXPECT_TRUE(Unescape("a?!!?", "_", text));
  EXPECT_EQ(text, "a_!_");
}

}  // namespace
}  // namespace tablesync::core
