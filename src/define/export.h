// sync_export: SQL that defines jobs and groups again.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::define {

// Of one job or group, or of all that the current role may see. `schema` has the extension's
// functions.
std::string Export(const std::optional<catalog::Definition>& only, const std::string& schema);

}  // namespace tablesync::define
