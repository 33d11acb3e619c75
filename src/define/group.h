// Creates, changes and drops groups.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::define {

void DefineGroup(const std::string& name, const std::optional<catalog::Definition>& previous,
                 core::Options given);

// With its jobs. Their targets stay.
void DropGroup(const catalog::Definition& group);

}  // namespace tablesync::define
