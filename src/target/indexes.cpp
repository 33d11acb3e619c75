#include "target/indexes.h"

#include "pg/session.h"

namespace tablesync::target {
namespace {

using core::Error;
using core::IdentifierList;
namespace sqlstate = core::sqlstate;

// The most that a B-tree takes for one row, less some room for its headers.
constexpr int kLongestEntry = 2600;

// Constants lead, so that the index also finds a scope's rows.
core::Names WithConstants(const Target& target, const core::Names& key) {
  core::Names names = target.ConstantNames();
  names.insert(names.end(), key.begin(), key.end());
  return names;
}

core::Names PrimaryKey(const Target& target, const core::Names& key) {
  core::Names names = WithConstants(target, key);
  if (target.policy.KeepsVersions()) names.push_back(target.time_columns.front().name);
  return names;
}

struct Index {
  std::string name;
  std::string constraint;  // its name, if it is the primary key
  bool is_unique;
  bool is_partial;
  bool is_btree;
  core::Names columns;
};

std::vector<Index> IndexesOf(const Target& target) {
  std::vector<Index> indexes;
  for (const pg::Values& row : pg::ExecutePrepared(R"(
      SELECT relname, (SELECT conname FROM pg_constraint WHERE conindid = c.oid AND contype = 'p'),
             indisunique, indpred IS NOT NULL, attname,
             relam = (SELECT oid FROM pg_am WHERE amname = 'btree')
      FROM pg_index JOIN pg_class c ON c.oid = indexrelid
      CROSS JOIN unnest(indkey) WITH ORDINALITY k (number, place)
      LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
      WHERE indrelid = $1::oid AND indisvalid ORDER BY c.oid, place)",
                                                   {std::to_string(target.table.oid)})
                                   .rows) {
    if (indexes.empty() || indexes.back().name != row[0]) {
      indexes.push_back({.name = *row[0],
                         .constraint = row[1].value_or(""),
                         .is_unique = row[2] == "t",
                         .is_partial = row[3] == "t",
                         .is_btree = row[5] == "t"});
    }
    indexes.back().columns.push_back(row[4].value_or(""));
  }
  return indexes;
}

bool AreSame(const core::Names& left, const core::Names& right) {
  return std::is_permutation(left.begin(), left.end(), right.begin(), right.end());
}

void Alter(const Target& target, const std::string& action) {
  pg::Execute("ALTER TABLE " + target.table.name.Sql() + " " + action);
}

void Drop(const Target& target, const Index& index) {
  if (index.constraint.empty()) {
    pg::Drop("INDEX", core::QualifiedName{target.table.name.schema, index.name}.Sql());
    return;
  }
  try {
    // Without either, a publication would refuse the run's updates and deletes.
    Alter(target,
          "DROP CONSTRAINT " + core::Identifier(index.constraint) + ", REPLICA IDENTITY FULL");
  } catch (Error& error) {
    if (error.sqlstate != sqlstate::kDependentObjects) throw;
    error.message = "the target's primary key cannot follow the job's key: " + error.message;
    error.hint = "Drop those objects, run the job, and create them again for the new key.";
    throw;
  }
}

void RefuseEqualKeys(const Target& target, const core::Names& former_key) {
  const std::string key = IdentifierList(PrimaryKey(target, target.KeyNames()));
  const pg::Value found =
      pg::Execute("SELECT ROW(" + key + ") FROM " + target.Sql() + " WHERE ROW(" + key +
                  ") IS NOT NULL GROUP BY " + key + " HAVING count(*) > 1 LIMIT 1")
          .Single();
  if (!found) return;
  throw Error(sqlstate::kCardinality,
              "the new key would merge rows of the target: several have (" +
                  core::FormatList(PrimaryKey(target, target.KeyNames())) + ")=" + *found,
              "Delete the rows that you do not want. Or keep the former key with "
              "sync_alter_job(..., key => " +
                  core::Literal(former_key.empty() ? "none" : core::FormatList(former_key)) + ").");
}

// Only by declared lengths. An unlimited column has met the same limit in the source's own index.
bool MayOverflow(const Plan& plan, const Target& target, const core::Names& columns) {
  int bytes = 0;
  for (const LayoutColumn& column : target.columns) {
    if (!core::Contains(columns, column.mapped->name)) continue;
    const pg::Type type = column.mapped->type;
    if (type.IsString() && type.typmod >= 0) {
      bytes += (type.typmod - VARHDRSZ) * pg_database_encoding_max_length();
    } else if (column.mapped->source) {
      bytes += plan.column(*column.mapped->source).mysql_type.most_bytes;
    }
  }
  return bytes > kLongestEntry;
}

}  // namespace

core::Names KeyOfTable(const Target& target) {
  const std::vector<pg::UniqueKey> keys = pg::UniqueKeys(target.table.oid);
  if (keys.empty() || !keys[0].primary) return {};
  core::Names key = keys[0].columns;
  for (const std::string& name : PrimaryKey(target, {})) std::erase(key, name);
  return key;
}

void ReleaseKey(const Target& target, const core::Names& former_key, bool is_ours) {
  if (target.key_width > 0 && target.policy.on_absent != core::OnAbsent::kDelete)
    RefuseEqualKeys(target, former_key);
  if (!pg::ActsFor(target.table.owner)) return;
  for (const Index& index : IndexesOf(target)) {
    const bool is_for_open_versions = index.is_partial && target.policy.KeepsVersions();
    if (!index.is_unique || former_key.empty() ||
        (!is_for_open_versions && (!is_ours || index.is_partial)))
      continue;
    if (AreSame(index.columns, is_for_open_versions ? WithConstants(target, former_key)
                                                    : PrimaryKey(target, former_key)))
      Drop(target, index);
  }
  for (const std::string& name : is_ours ? former_key : core::Names()) {
    if (target.distribution && target.distribution->column == name) continue;  // never NULL
    const pg::Attribute* column = job::FindColumn(target.table, name);
    if (column != nullptr && column->not_null && !core::Contains(target.KeyNames(), name) &&
        !core::Contains(KeyOfTable(target), name))
      Alter(target, "ALTER " + core::Identifier(column->name) + " DROP NOT NULL");
  }
}

void BuildKey(const Target& target) {
  const core::Names key = PrimaryKey(target, target.KeyNames());
  const std::string list = IdentifierList(key);
  const std::vector<Index> indexes = IndexesOf(target);
  if (std::any_of(indexes.begin(), indexes.end(),
                  [](const Index& index) { return !index.constraint.empty(); }))
    return;
  const auto stand_in = std::find_if(indexes.begin(), indexes.end(), [&](const Index& index) {
    return index.is_unique && !index.is_partial && AreSame(index.columns, key);
  });
  const bool may_lack_values = std::any_of(
      target.columns.begin(), target.columns.end(),
      [&](const auto& column) { return !column.not_null && core::Contains(key, column.name); });
  if (may_lack_values && pg::Execute("SELECT FROM " + target.Sql() + " WHERE NOT ROW(" + list +
                                     ") IS NOT NULL LIMIT 1")
                                 .processed > 0) {
    if (stand_in == indexes.end())
      pg::Execute("CREATE UNIQUE INDEX ON " + target.table.name.Sql() + " (" + list + ")");
    return;
  }
  if (stand_in != indexes.end()) Drop(target, *stand_in);
  Alter(target, "ADD PRIMARY KEY (" + list + ")");  // Citus takes nothing else along with it
  Alter(target, "REPLICA IDENTITY DEFAULT");
}

void EnforceOneOpenVersion(const Target& target) {
  if (target.enforces_key || !pg::ActsFor(target.table.owner) ||
      target.table.kind != RELKIND_RELATION)
    return;
  const core::Names key = WithConstants(target, target.KeyNames());
  const std::string distribution_column = target.distribution.value_or(pg::Distribution()).column;
  if (!distribution_column.empty() && !core::Contains(key, distribution_column))
    return;  // no shard could check it
  // It is there already, but does not count while one of the key's columns can be NULL.
  const std::string predicate = target.OpenPredicate();
  for (const pg::UniqueKey& present : pg::UniqueKeys(target.table.oid)) {
    if (present.predicate == predicate && AreSame(present.columns, key)) return;
  }
  pg::Execute("CREATE UNIQUE INDEX ON " + target.table.name.Sql() + " (" + IdentifierList(key) +
              ") WHERE " + predicate);
}

std::string CreatePlainIndex(const Plan& plan, const Target& target, const core::Names& columns) {
  core::Names names;
  for (const std::string& name : columns) {
    const pg::Attribute* column = job::FindColumn(target.table, name);
    if (column == nullptr || !column->type.IsSortable()) return "";
    names.push_back(column->name);
  }
  // A hash index takes values of any length, so no row can fail a run because of it.
  const bool is_hashed = MayOverflow(plan, target, columns);
  if (is_hashed) names.resize(1);
  for (const Index& index : IndexesOf(target)) {
    if (!index.is_partial && index.columns == names) return "";
  }
  pg::Execute("CREATE INDEX ON " + target.table.name.Sql() + (is_hashed ? " USING hash (" : " (") +
              IdentifierList(names) + ")");
  for (const Index& index : IndexesOf(target)) {
    if (!index.is_partial && index.columns == names) return index.name;
  }
  return "";
}

bool IsOutgrown(const Plan& plan, const Target& target, const std::string& name,
                const core::Names& columns) {
  if (!MayOverflow(plan, target, columns)) return false;
  const std::vector<Index> indexes = IndexesOf(target);
  return std::any_of(indexes.begin(), indexes.end(),
                     [&](const Index& index) { return index.name == name && index.is_btree; });
}

void DropPlainIndex(const Target& target, const std::string& name) {
  for (const Index& index : IndexesOf(target)) {
    if (index.name == name && !index.is_unique) Drop(target, index);
  }
}

}  // namespace tablesync::target
