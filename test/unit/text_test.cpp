#include "core/text.h"

#include <gtest/gtest.h>

#include <random>

#include "core/dialect.h"
#include "core/error.h"
#include "core/keyset.h"
#include "core/user_sql.h"

namespace tablesync::core {
namespace {

TEST(List, ReadsSqlQuoting) {
  EXPECT_EQ(ParseList(R"( order_id ,"Line No", "a""b,c" , Two Words,)", "key"),
            (Names{"order_id", "Line No", "a\"b,c", "Two Words"}));
  EXPECT_EQ(ParseList("  ", "key"), Names());
}

TEST(List, RefusesMalformedText) {
  for (const char* text : {"a,,b", ",a", "\"a", "a\"b\"", "\"a\"b"}) {
    EXPECT_THROW(ParseList(text, "key"), Error) << text;
  }
}

TEST(List, SurvivesARoundTrip) {
  std::mt19937 random(1);
  const std::string_view alphabet = "a\", \t\\";
  for (int round = 0; round < 2000; ++round) {
    Names names(random() % 4);
    for (std::string& name : names) {
      for (auto length = random() % 4; length > 0; --length)
        name += alphabet[random() % alphabet.size()];
    }
    EXPECT_EQ(ParseList(FormatList(names), "list"), names);
  }
  EXPECT_EQ(FormatList({"none"}), "\"none\"");
}

TEST(Name, PrefersTheExactOneAndRefusesAGuess) {
  EXPECT_EQ(FindName({"Id", "id"}, "id"), 1);
  EXPECT_EQ(FindName({"x", "Id"}, "ID"), 1);
  EXPECT_EQ(FindName({"x"}, "y"), std::nullopt);
  EXPECT_THROW(FindName({"Id", "id"}, "ID"), Error);
}

TEST(Keyword, IgnoresCaseAndBlanks) {
  EXPECT_EQ(ParseKeyword(" FULL\n", {"mirror", "full"}, "mode"), 1);
  EXPECT_THROW(ParseKeyword("ful", {"mirror", "full"}, "mode"), Error);
}

TEST(Dialect, QuotesNamesAndValues) {
  EXPECT_EQ(Identifier("a\"b`"), "\"a\"\"b`\"");
  EXPECT_EQ(Identifier("a\"b`", Dialect::kMySql), "`a\"b```");
  EXPECT_EQ(Literal("it's"), "'it''s'");
  EXPECT_EQ(Literal("\\'"), "E'\\\\'''");
  EXPECT_EQ(Literal("\\'", Dialect::kMySql), "_utf8mb4 X'5c27'");
  EXPECT_EQ(NumberLiteral("-1.5", Dialect::kMySql), "-1.5");
  EXPECT_EQ(NumberLiteral("1 OR 1", Dialect::kMySql), "'1 OR 1'");
}

TEST(Keyset, ComparesTuples) {
  EXPECT_EQ(Beyond({"a", "b"}, {Span::Of("1")}, Side::kBelow, true), "a <= 1");
  EXPECT_EQ(Beyond({"a", "b"}, {Span::Of("1"), Span::Of("2")}, Side::kAbove, false),
            "(a >= 1) AND ((a > 1) OR (b > 2))");
}

TEST(Keyset, TakesTheEndOfASpanThatKeepsItWhole) {
  const Span span{.least = "10", .greatest = "19"};
  EXPECT_EQ(Beyond({"a"}, {span}, Side::kAbove, false), "a > 19");
  EXPECT_EQ(Beyond({"a"}, {span}, Side::kAbove, true), "a >= 10");
  EXPECT_EQ(Beyond({"a"}, {span}, Side::kBelow, false), "a < 10");
  EXPECT_EQ(Beyond({"a"}, {span}, Side::kBelow, true), "a <= 19");
  EXPECT_EQ(Among({"a"}, {{span}, {Span::Of("3")}}), "(a BETWEEN 10 AND 19) OR (a = 3)");
  EXPECT_EQ(Among({"a", "b"}, {{Span::Of("1"), span}}),
            "(a IN (1)) AND ((a = 1) AND (b BETWEEN 10 AND 19))");
}

std::string Rendered(const char* text, Dialect dialect = Dialect::kPostgres) {
  return UserSql(text, dialect, "query").Render("W", "I");
}

TEST(UserSql, ReplacesPlaceholdersOnlyWhereTheyAreValues) {
  EXPECT_EQ(Rendered("a>{IncrementValue} and b='{INSTANCE}'"), "a> W  and b= I");
  EXPECT_EQ(Rendered("\"{INSTANCE}\" -- {INSTANCE}"), "\"{INSTANCE}\"");
  EXPECT_THROW(Rendered("a LIKE '%{INSTANCE}%'"), Error);
}

TEST(UserSql, DropsCommentsAndAClosingSemicolon) {
  EXPECT_EQ(Rendered("SELECT 1 /* a /* b */ ; */; -- done"), "SELECT 1");
  EXPECT_EQ(Rendered("SELECT 1 # 2", Dialect::kMySql), "SELECT 1");
  EXPECT_EQ(Rendered("SELECT 1 # 2"), "SELECT 1 # 2");
  EXPECT_EQ(Rendered("SELECT 1--2", Dialect::kMySql), "SELECT 1- -2");
  EXPECT_EQ(Rendered("1--{INSTANCE}", Dialect::kMySql), "1- - I");
}

TEST(UserSql, KnowsEachDialectsStrings) {
  for (const char* text : {"';)'", "E'\\';'", "$a$;$$)$a$", "'\\'", "a$b$"})
    EXPECT_EQ(Rendered(text), text);
  for (const char* text : {"'\\';'", "`;`", "\";\""})
    EXPECT_EQ(Rendered(text, Dialect::kMySql), text);
}

TEST(UserSql, RefusesTextThatWouldEscapeItsPlace) {
  for (const char* text : {"1; SELECT 2", "true) OR (true", "(1", "'a", "/* a", "$$a", " ; "}) {
    EXPECT_THROW(Rendered(text), Error) << text;
  }
}

}  // namespace
}  // namespace tablesync::core
