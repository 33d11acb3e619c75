// Change capture apart from the binary log: the list of keys, pgoutput, filters and the schedule.

#include <gtest/gtest.h>

#include "core/pgoutput.h"
#include "core/schedule.h"
#include "core/user_sql.h"
#include "log_messages.h"

namespace tablesync::core {
namespace {

// With a slash between the values of a key. A question mark stands for a doubt.
std::string Listed(ChangedKeys& keys, std::size_t table, LogOffset from = 0) {
  if (!keys.Doubt(table, from).empty()) return "?";
  const std::vector<std::string_view> since = keys.Since(table, from);
  std::string text = Join({since.begin(), since.end()}, ",");
  std::replace(text.begin(), text.end(), kKeySeparator, '/');
  return text;
}

TEST(ByteReader, ReadsFieldsAndRefusesToPassTheEnd) {
  const std::string bytes = std::string("\x01\xff\x01\xffxy") + '\0' + "z";
  ByteReader reader(bytes);
  EXPECT_EQ(reader.BigEndian(2), 0x01ffU);
  EXPECT_EQ(reader.LittleEndian(2), 0xff01U);
  EXPECT_EQ(reader.Terminated(), "xy");
  EXPECT_THROW(reader.Terminated(), Error);
  EXPECT_THROW(reader.Take(2), Error);
  EXPECT_EQ(reader.Byte(), 'z');
  EXPECT_THROW(reader.Byte(), Error);
}

TEST(ChangedKeys, ListsEachKeyOnceFromAnOffsetOn) {
  ChangedKeys keys(2);
  EXPECT_FALSE(keys.HasAny(0));
  keys.Add(0, "10", 1);
  keys.Add(0, "9", 2);
  keys.Add(0, "10", 3);
  EXPECT_EQ(Listed(keys, 0), "9,10");
  EXPECT_EQ(Listed(keys, 0, 3), "10");
  EXPECT_EQ(Listed(keys, 1), "");
  EXPECT_TRUE(keys.HasAny(3));
  EXPECT_FALSE(keys.HasAny(4));
  keys.ForgetBefore(3);
  EXPECT_EQ(Listed(keys, 0), "10");
}

TEST(ChangedKeys, DoubtsOnlyForThoseWhoAreNotPastIt) {
  ChangedKeys keys(2);
  keys.Add(0, "later", 6);
  keys.Distrust(0, "why", 5);
  keys.Distrust(0, "why", 2);
  EXPECT_EQ(keys.Doubt(0, 5), "why");
  EXPECT_EQ(Listed(keys, 0, 6), "later");
  EXPECT_EQ(Listed(keys, 1), "");
  keys.DistrustAll("all", 7);
  EXPECT_EQ(Listed(keys, 0, 7) + Listed(keys, 1, 7), "??");
}

TEST(ChangedKeys, GivesUpOnlyTheTableWithTooManyKeys) {
  ChangedKeys keys(2, /*most_bytes=*/4000);
  for (LogOffset at = 1; at <= 1000; ++at) keys.Add(0, "hot", at);
  EXPECT_EQ(Listed(keys, 0, 1000), "hot");
  for (int key = 0; key < 1000; ++key) keys.Add(1, std::to_string(key), 1001);
  keys.Add(1, "next", 1002);
  EXPECT_EQ(Listed(keys, 0), "hot");
  EXPECT_EQ(Listed(keys, 1, 1001), "?");
  EXPECT_EQ(Listed(keys, 1, 1002), "next");
}

// The values n and u stand for NULL and for an unchanged one that is stored outside its row.
std::string Row(char kind, const Names& values) {
  std::string row = kind + Big(values.size(), 2);
  for (const std::string& value : values)
    row += value == "n" || value == "u" ? value : "t" + Big(value.size(), 4) + value;
  return row;
}

// Table 0 is relation 1, with the columns a, b and c, and its partition 2. Table 1 is relation 3.
std::string After(char kind, const std::string& body, const Names& identity = {"a", "c"},
                  std::uint32_t relation = 1) {
  ChangedKeys keys(2);
  PgOutputParser parser(
      {{.relations = {1, 2}, .key = {"c", "a"}}, {.relations = {3}, .key = {"a"}}}, keys);
  parser.Parse(Relation(1, {"a", "b", "c"}, identity));
  parser.Parse(Relation(2, {"c", "a", "b"}, identity));
  parser.Parse(kind + Big(relation, 4) + body);
  return Listed(keys, 0) + "|" + Listed(keys, 1);
}

TEST(PgOutput, ListsOldAndNewKeys) {
  EXPECT_EQ(After('I', Row('N', {"1", "n", "x"})), "x/1|");
  EXPECT_EQ(After('I', Row('N', {"x", "1", "n"}), {"a", "c"}, 2), "x/1|");
  EXPECT_EQ(After('I', Row('N', {"1"}), {"a", "c"}, 99), "|");
  EXPECT_EQ(After('U', Row('N', {"1", "u", ""})), "/1|");
  EXPECT_EQ(After('U', Row('K', {"1", "n", "x"}) + Row('N', {"1", "u", "X"})), "X/1,x/1|");
  EXPECT_EQ(After('U', Row('K', {"1", "n", "x"}) + Row('N', {"2", "u", "u"})), "x/1,x/2|");
  EXPECT_EQ(After('D', Row('K', {"1", "n", "x"})), "x/1|");
  EXPECT_EQ(After('D', Row('O', {"1", "2", "x"}), {"a", "b", "c"}), "x/1|");
}

TEST(PgOutput, DoubtsATableWhoseKeyIsHidden) {
  EXPECT_EQ(After('U', Row('N', {"1", "2", "x"}), {"a", "b"}), "?|");
  EXPECT_EQ(After('U', Row('N', {"1", "2", "u"})), "?|");
  EXPECT_EQ(After('I', Row('N', {"n", "2", "x"})), "?|");
  EXPECT_EQ(After('I', Row('N', {"1", "2"})), "?|");
  EXPECT_EQ(After('D', ""), "?|");
  EXPECT_EQ(After('I', Row('N', {"1"}), {"a", "c"}, 3), "|?");  // it has not been described
}

TEST(PgOutput, DoubtsAfterATruncationOrAnUnknownMessage) {
  // These begin with the number of relations.
  EXPECT_EQ(After('T', Big(0, 1) + Big(99, 4) + Big(2, 4), {}, 2), "?|");
  EXPECT_EQ(After('T', Big(3, 1) + Big(99, 4), {}, 1), "|");
  EXPECT_EQ(After('S', Big(1, 1)), "?|?");
  for (const char kind : {'C', 'O', 'Y'}) EXPECT_EQ(After(kind, Big(0, 21)), "|") << kind;
  EXPECT_THROW(After('I', "N" + Big(1, 2) + "b" + Big(0, 4)), Error);
  EXPECT_THROW(After('I', "N" + Big(1, 2) + "t" + Big(2, 4) + "x"), Error);
}

TEST(PgOutput, NotesChangesAtTheirCommit) {
  constexpr LogOffset kCommit = 0x100000020;
  ChangedKeys keys(2);
  PgOutputParser parser({{.relations = {1}, .key = {"a"}}, {.relations = {1}, .key = {"b"}}}, keys);
  const auto commit = parser.Parse("B" + Big(kCommit, 8) + Big(5, 8) + Big(4000000000, 4))
                          .value_or(PgOutputParser::Commit());
  EXPECT_EQ(commit.at, kCommit);
  EXPECT_EQ(commit.xid, 4000000000);
  parser.Parse(Relation(1, {"a", "b"}, {"a", "b"}));
  EXPECT_FALSE(parser.Parse("I" + Big(1, 4) + Row('N', {"1", "2"})));
  EXPECT_EQ(Listed(keys, 0, kCommit) + Listed(keys, 1, kCommit), "12");
  EXPECT_EQ(Listed(keys, 0, kCommit + 1), "");
}

TEST(Tokens, LeaveOutBlanksAndComments) {
  EXPECT_EQ(Tokens("a.`b c`>='d\\'' # e\n/*! f */ /* g */ 'open", Dialect::kMySql),
            (Names{"a", ".", "`b c`", ">", "=", "'d\\''", "/*! f */", "'open"}));
  EXPECT_EQ(Tokens("$q$ ' $q$ /* /* */ */ \"a b\" -- c", Dialect::kPostgres),
            (Names{"$q$ ' $q$", "\"a b\""}));
  EXPECT_EQ(Unquoted("`a``b''`"), "a`b''");
  EXPECT_EQ(Unquoted("'a\\n'''"), "a\\n'");
  EXPECT_EQ(Unquoted("a") + Unquoted("''") + Unquoted("'") + Unquoted(""), "a");
}

TEST(DependsOnlyOnRow, AcceptsColumnsLiteralsAndKnownFunctions) {
  const auto is_steady = [](const char* filter, Dialect dialect = Dialect::kPostgres) {
    return DependsOnlyOnRow(filter, {"a", "B c", "user", "select"}, dialect, {});
  };
  for (const char* filter : {"A IN (1, 2.5) AND \"B c\" IS NOT NULL", "lower(a) LIKE 'unknown%'",
                             "a::date > date '2024-01-01' -- now()", "\"user\" = \"select\""})
    EXPECT_TRUE(is_steady(filter)) << filter;
  for (const char* filter :
       {"a > now()", "a > current_date", "a = user", "other = 1", "mine.lower(a) = 'x'",
        "a IN (SELECT a FROM a)", "a > {INCREMENTVALUE}", "a > 'Now'", "a > $$now$$",
        "a > E'\\tnow\\n'", "a > 'yesterday 10:00'"})
    EXPECT_FALSE(is_steady(filter)) << filter;
  EXPECT_TRUE(is_steady("`B c` = \"now\"", Dialect::kMySql));
  for (const char* filter : {"a = @a", "a < utc_date", "a /*! + rand() */ > 1"})
    EXPECT_FALSE(is_steady(filter, Dialect::kMySql)) << filter;
}

TEST(Schedule, RunsAContinuousJobAtOnceAndBacksOffAfterFailures) {
  const Schedule schedule(" Continuous ");
  const Instant finish{std::chrono::hours(1)};
  const auto delay = [&](int failures) {
    const Attempts attempts{.last_finish = finish, .consecutive_failures = failures};
    return (schedule.NextRun(attempts, /*retries=*/0, {}).value_or(Instant()) - finish) /
           std::chrono::seconds(1);
  };
  EXPECT_TRUE(schedule.IsDue(finish, finish, {}));
  EXPECT_EQ(delay(0), 0);
  EXPECT_EQ(delay(1), 1);
  EXPECT_EQ(delay(3), 4);
  EXPECT_EQ(delay(1000), 32);
}

}  // namespace
}  // namespace tablesync::core
