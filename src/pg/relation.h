// Names and descriptions of this database's relations.
#pragma once

#include "core/dialect.h"
#include "pg/type.h"

namespace tablesync::pg {

struct Attribute {
  std::string name;
  Type type;
  AttrNumber number = 0;
  Oid collation = InvalidOid;
  bool not_null = false;
  bool generated = false;
  bool always_identity = false;
};

struct Table {
  Oid oid = InvalidOid;
  core::QualifiedName name;
  char kind = RELKIND_RELATION;
  Oid owner = InvalidOid;
  double row_estimate = -1;
  bool has_children = false;
  std::vector<Attribute> attributes;

  [[nodiscard]] core::Names ColumnNames() const;
};

// Keeps `lock` until commit. With NoLock, the table is locked only while it is described.
Table DescribeTable(Oid oid, LOCKMODE lock);
// Only the names, types and collations of its columns, for a caller that must not wait for a lock.
Table PeekAtColumns(Oid oid);

struct UniqueKey {
  core::Names columns;
  bool primary;
  bool not_null;
  std::string predicate;  // empty unless the index is partial
};

// The primary key first, then the narrowest.
std::vector<UniqueKey> UniqueKeys(Oid table);

// The same for a remote server: rows of (index, column, primary, not null, predicate, place) for
// `tables`, an array of OIDs.
std::string UniqueKeysSql(const std::string& tables);
std::vector<UniqueKey> CollectKeys(
    const std::vector<std::vector<std::optional<std::string>>>& rows);

// The first of `keys` that identifies every row, or nothing.
core::Names IdentifyingKey(const std::vector<UniqueKey>& keys);

// Reads a name by SQL rules. An unqualified one that does not exist goes where CREATE would put it.
core::QualifiedName ResolveName(const std::string& text);
core::Names SplitName(const std::string& text);

// As people write it: quoted only where need be.
std::string DisplayName(const core::QualifiedName& name);

Oid FindRelation(const core::QualifiedName& name);
Oid RequireRelation(const core::QualifiedName& name);

void CheckNameLength(const std::string& name, const std::string& what);

// Whether the current role has `privilege` on the table, or on each of the columns.
bool MayAccess(const Table& table, AclMode privilege, const core::Names& columns);

}  // namespace tablesync::pg
