// Checks a job's definition against its source, its target and the target's other jobs.
#pragma once

#include "catalog/definitions.h"
#include "source/sources.h"

namespace tablesync::define {

// Also fills in what it detects. `previous` is the definition that this one replaces.
void CheckAgainstSource(catalog::Definition& definition,
                        const std::optional<catalog::Definition>& previous,
                        const std::optional<catalog::Definition>& group, source::Sources& sources);

}  // namespace tablesync::define
