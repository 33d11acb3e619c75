// The indexes that runs make: the key's, a history's for open versions, and those of indexes =>
// 'all'.
#pragma once

#include "target/target.h"

namespace tablesync::target {

// The key's columns in the table's primary key, without constants and the period's start.
core::Names KeyOfTable(const Target& target);

// For a new key. Drops the indexes on the former one, but a primary key only if it `is_ours`. Fails
// if rows that the job keeps have the same new key.
void ReleaseKey(const Target& target, const core::Names& former_key, bool is_ours);

// Does nothing if the table has a primary key. Kept rows may lack a value in a new key's column;
// the key then gets a unique index instead.
void BuildKey(const Target& target);

void EnforceOneOpenVersion(const Target& target);

// Returns its name, which is empty if the table has such an index already or cannot have one.
std::string CreatePlainIndex(const Plan& plan, const Target& target, const core::Names& columns);
// Whether that index is a B-tree, and the source's columns have since become too wide for one.
bool IsOutgrown(const Plan& plan, const Target& target, const std::string& name,
                const core::Names& columns);
void DropPlainIndex(const Target& target, const std::string& name);

}  // namespace tablesync::target
