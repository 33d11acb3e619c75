// Creates and changes jobs, and resets their checkpoints.
#pragma once

#include "job/job.h"
#include "source/sources.h"

namespace tablesync::define {

// `previous` is the definition that this one replaces. `changed` are the arguments just given.
// Checks share `sources`, and so their connections.
void DefineJob(const std::string& name, const std::optional<catalog::Definition>& previous,
               core::Options given, const core::Options& changed, source::Sources& sources);

// Locks a name for a new job or group, and returns what it replaces.
std::optional<catalog::Definition> ClaimName(const std::string& name, bool is_group, bool replace);

// A definition with the owner and search path that it gets from the caller or from `previous`.
catalog::Definition StartDefinition(const std::string& name, bool is_group,
                                    const std::optional<catalog::Definition>& previous);

// Checks the options that say when it runs, and fills in the time zone.
void SetTiming(catalog::Definition& definition, const std::optional<catalog::Definition>& previous);

// For sync_reset.
void ResetCheckpoint(const job::Job& job, const pg::Value& watermark, const pg::Value& instance);

}  // namespace tablesync::define
