// Hands jobs and groups over to another role.
#pragma once

#include "catalog/definitions.h"

namespace tablesync::define {

// By the rules of ALTER ... OWNER TO. A group takes its jobs along. `group` is the one that a job
// is to be in. Returns the definition as it then is.
catalog::Definition HandOver(const catalog::Definition& definition, const std::string& typed_role,
                             const pg::Value& group);

}  // namespace tablesync::define
