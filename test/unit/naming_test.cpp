// Names, patterns of names, and what has happened to a source's columns.

#include "core/naming.h"

#include <gtest/gtest.h>

#include "core/column_changes.h"
#include "core/error.h"
#include "core/name_pattern.h"
#include "core/user_sql.h"

namespace tablesync::core {
namespace {

std::string Snake(std::string_view name) {
  Names characters;
  for (const char c : name) characters.emplace_back(1, c);
  return ApplyNaming(Naming::kSnakeCase, characters);
}

TEST(Naming, SplitsWords) {
  const Options expected{
      {"OrderID", "order_id"},  {"Line No", "line_no"},   {"HTTPServer", "http_server"},
      {"userIDs", "user_ids"},  {"Address1", "address1"}, {"Line2Total", "line2_total"},
      {"ORDER_ID", "order_id"}, {"_Hidden", "_hidden"},   {" Amount ($) ", "amount"},
      {"e-mail", "e_mail"},     {"a__b", "a__b"},         {"???", "???"}};
  for (const auto& [name, snake] : expected) {
    EXPECT_EQ(Snake(name), snake);
    EXPECT_EQ(Snake(snake), snake);
  }
}

TEST(NamePattern, TakesWildcardsOutsideQuotes) {
  const Names tables{"audit_a", "Audit_B", "audit_*", "orders", "a"};
  EXPECT_EQ(NamePattern("audit_*").Select(tables), (Names{"audit_a", "Audit_B", "audit_*"}));
  EXPECT_EQ(NamePattern(R"("audit_*")").Select(tables), Names{"audit_*"});
  EXPECT_EQ(NamePattern(" ORDERS ").Select(tables), Names{"orders"});
  EXPECT_EQ(NamePattern("a*a").Select(tables), Names{"audit_a"});
  EXPECT_EQ(ParsePatterns(R"(a, "b, ""c""", )", "tables").back().Text(), R"(b, "c")");
  EXPECT_EQ(ColumnPattern(R"("a.b" . c)", "transform").table->Text(), "a.b");
  EXPECT_THROW(ParsePatterns("a,,b", "tables"), Error);
  EXPECT_THROW(ColumnPattern("a.b.c", "transform"), Error);
}

TEST(ReplaceColumns, LeavesOtherWordsAlone) {
  const auto replaced = [](const char* sql) {
    return ReplaceColumns(sql, {"date", "n"}, {{"date", "X"}});
  };
  EXPECT_EQ(replaced(R"(DATE < "date" AND t.date > n)"), "X < X AND t.X > n");
  for (const char* sql : {"n::date", "date(n)", "date '2020-01-01'", "cast(n AS date)",
                          "'date' -- date", "(n).date", "date IN (SELECT date FROM other)"}) {
    EXPECT_EQ(replaced(sql), sql);
  }
}

// Each column is "name:type" or "name:type:number". A question mark stands for less certainty.
std::string Changes(const char* identity, const Names& before, const Names& now) {
  const auto table = [&](const Names& columns) {
    SeenTable seen{.identity = identity};
    for (const std::string& column : columns) {
      const Names parts = Split(column, ':');
      const int number =
          parts.size() > 2 ? std::stoi(parts[2]) : static_cast<int>(seen.columns.size()) + 1;
      seen.columns.push_back({.name = parts[0], .number = number, .type = parts[1]});
    }
    return seen;
  };
  const Names events{"added", "dropped", "renamed", "replaced", "retyped", "rewritten"};
  Names words;
  for (const ColumnChange& change : CompareColumns(table(before), table(now))) {
    words.push_back(change.name + " " + events[static_cast<std::size_t>(change.event)] +
                    std::string(static_cast<std::size_t>(change.certainty), '?'));
  }
  return Join(words);
}

TEST(CompareColumns, FollowsNumbers) {
  EXPECT_EQ(Changes("t", {"a:int", "b:int"}, {"b:int", "a:text"}),
            "b renamed, a renamed, a retyped");
  EXPECT_EQ(Changes("t", {"a:int", "b:int"}, {"a:int", "c:int:3"}), "c added, b dropped");
  EXPECT_EQ(Changes("t", {"a:int", "b:int"}, {"a:int", "b:int:3"}), "b replaced");
  EXPECT_EQ(Changes("t", {"a:int", "b:int"}, {"a:int:2"}), "a replaced, a renamed");
}

TEST(CompareColumns, PresumesRenamesByPlaceAndType) {
  EXPECT_EQ(Changes("", {"a:int", "b:text"}, {"x:date", "a:int", "c:text"}), "x added, c renamed?");
  EXPECT_EQ(Changes("", {"a:int", "b:text"}, {"a:int", "c:int"}), "c added, b dropped");
  EXPECT_EQ(Changes("", {"a:int", "b:text"}, {"a:int", "c:text", "d:text"}),
            "c renamed??, d added");
  EXPECT_EQ(Changes("", {"b:text", "a:int"}, {"a:int", "c:text"}), "c added, b dropped");
  EXPECT_EQ(Changes("", {"b:text", "a:int"}, {"a:int", "b:text"}), "b rewritten");
}

}  // namespace
}  // namespace tablesync::core
