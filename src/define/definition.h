// What defining a job and defining a group have in common.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::define {

// Locks a name for a new job or group, and returns what it replaces.
std::optional<catalog::Definition> ClaimName(const std::string& name, bool is_group, bool replace);

// A definition with the owner and search path that it gets from the caller or from `previous`.
catalog::Definition StartDefinition(const std::string& name, bool is_group,
                                    const std::optional<catalog::Definition>& previous);

// Checks the options that say when it runs, and fills in the time zone.
void SetTiming(catalog::Definition& definition, const std::optional<catalog::Definition>& previous);

}  // namespace tablesync::define
