// Owners are stored by name, which survives a dump. Beside each name is its OID, which survives
// ALTER ROLE ... RENAME. Whoever reads a definition gets the name that its owner has now.
#pragma once

#include "catalog/access.h"

namespace tablesync::catalog {

void RememberOwner(const std::string& name);

// Writes the new names into our tables. Otherwise a dump would have the old ones, and a new role of
// an old name would be taken for the renamed one. A run does not wait if another is doing it.
enum class Waiting { kWait, kSkip };
void FollowRenamedRoles(Waiting waiting);

// So that a job's new owner sees its earlier runs.
void HandOverRuns(const std::string& job, const std::string& owner);

}  // namespace tablesync::catalog
