#include "core/mysql_statements.h"

#include <algorithm>
#include <cctype>

namespace tablesync::core {
namespace {

bool IsPlainCharacter(unsigned char c) {
  return c < 0x80 && (std::isalnum(c) != 0 || c == '_' || c == '$');
}

// `at` is just after REFERENCES.
Cascade ParseReference(const Names& tokens, std::size_t at, const std::string& schema) {
  const auto token = [&](std::size_t ahead) {
    return at + ahead < tokens.size() ? tokens[at + ahead] : ")";
  };
  Cascade cascade{.parent = {.schema = schema, .name = Unquoted(token(0))}};
  if (token(1) == ".") cascade.parent = {.schema = Unquoted(token(0)), .name = Unquoted(token(2))};
  for (at += token(1) == "." ? 4 : 2; token(0) != ")"; ++at) {
    if (token(0) != ",") cascade.parent_columns.push_back(Unquoted(token(0)));
  }
  for (++at; token(0) != "," && token(0) != ")"; ++at) {
    const bool acts = token(0) == "ON" && (token(2) == "CASCADE" || token(2) == "SET");
    if (acts) (token(1) == "DELETE" ? cascade.on_delete : cascade.on_update) = true;
  }
  return cascade;
}

}  // namespace

StatementReach ReachOf(std::string_view sql) {
  constexpr std::size_t kEnoughToTell = 2000;
  Names words = Tokens(sql.substr(0, kEnoughToTell), Dialect::kMySql);
  for (std::string& word : words) word = Lower(word);
  words.resize(std::max<std::size_t>(words.size(), 4));
  const std::string& verb = words[0];
  if (verb == "xa")
    return words[1] == "commit" ? StatementReach::kAnyTable : StatementReach::kNoRows;
  // MariaDB's ANALYZE UPDATE and the like carry the statement out.
  if (verb == "analyze") {
    const bool has_option = Contains({"local", "no_write_to_binlog"}, words[1]);
    return Contains({"table", "tables"}, words[has_option ? 2 : 1]) ? StatementReach::kNoRows
                                                                    : StatementReach::kAnyTable;
  }
  if (Contains({"begin", "commit", "rollback", "savepoint", "release", "grant", "revoke", "flush",
                "optimize"},
               verb) ||
      (verb == "set" && Contains({"password", "default"}, words[1])))
    return StatementReach::kNoRows;
  if (!Contains({"create", "alter", "drop", "rename", "truncate", "repair"}, verb))
    return StatementReach::kAnyTable;

  const auto kind = std::find_if(words.begin(), words.end(), [](const std::string& word) {
    return Contains({"table", "tables", "database", "schema", "view", "trigger", "procedure",
                     "function", "event", "user", "role", "index", "sequence"},
                    word);
  });
  if (verb == "truncate") return StatementReach::kNamedTables;
  if (kind == words.end()) return StatementReach::kAnyTable;
  if (*kind == "database" || *kind == "schema")
    return verb == "drop" || words[1] == "or" ? StatementReach::kAnyTable : StatementReach::kNoRows;
  if (!kind->starts_with("table")) return StatementReach::kNoRows;
  // Where rows are logged, CREATE TABLE ... SELECT is logged without its query.
  const bool has_query = verb == "create" && MayName(sql, "select");
  return has_query ? StatementReach::kAnyTable : StatementReach::kNamedTables;
}

bool MayName(std::string_view sql, const std::string& table) {
  if (table.empty() || !std::all_of(table.begin(), table.end(), IsPlainCharacter)) return true;
  const std::string text = Lower(sql);
  const std::string name = Lower(table);
  for (std::size_t at = text.find(name); at != std::string::npos; at = text.find(name, at + 1)) {
    // A digit before it may end the number of a version comment.
    const bool starts_word = at == 0 || !IsPlainCharacter(text[at - 1]) ||
                             std::isdigit(static_cast<unsigned char>(text[at - 1])) != 0;
    if (starts_word && !IsPlainCharacter(text[at + name.size()])) return true;
  }
  return false;
}

CreatedTable ParseCreateTable(std::string_view sql, const std::string& schema, Quoting quoting) {
  quoting.backslash_escapes = true;  // whatever the sql_mode, that is how it writes them
  const Names tokens = Tokens(sql, Dialect::kMySql, quoting);
  CreatedTable table;
  for (std::size_t at = 0; at + 2 < tokens.size(); ++at) {
    if (tokens[at] == "ENGINE" && tokens[at + 1] == "=") table.engine = Lower(tokens[at + 2]);
    table.is_versioned |= tokens[at + 1] == "SYSTEM" && tokens[at + 2] == "VERSIONING";
    if (tokens[at] != "REFERENCES") continue;
    const Cascade cascade = ParseReference(tokens, at + 1, schema);
    if (cascade.on_delete || cascade.on_update) table.cascades.push_back(cascade);
  }
  return table;
}

}  // namespace tablesync::core
