// Creates and changes what several jobs share: groups, and the settings of a target table.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::define {

void DefineGroup(const std::string& name, const std::optional<catalog::Definition>& previous,
                 core::Options given);

// With its jobs. Their targets stay.
void DropGroup(const catalog::Definition& group);

// Returns how many jobs it added.
int64 AddTables(const std::string& source, const std::string& target_schema,
                const core::Options& options);

void SetTable(const std::string& target, core::Options options);

}  // namespace tablesync::define
