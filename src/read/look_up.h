// Asks a source without snapshots whether rows that a scan did not meet are really gone.
#pragma once

#include "read/context.h"

namespace tablesync::read {

// `rows` start with the target's key. Returns those keys that the source has under `condition`, in
// the target's layout. Null if the source's rows cannot be found by these keys.
Rows LookUpKeys(const Context& context, const pg::RowStore& rows, const std::string& condition);

}  // namespace tablesync::read
