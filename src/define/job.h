// Creates and changes jobs.
#pragma once

#include "catalog/definitions.h"
#include "source/sources.h"

namespace tablesync::define {

// `previous` is the definition that this one replaces. `changed` are the arguments just given.
// Checks share `sources`, and so their connections.
void DefineJob(const std::string& name, const std::optional<catalog::Definition>& previous,
               core::Options given, const core::Options& changed, source::Sources& sources);

}  // namespace tablesync::define
