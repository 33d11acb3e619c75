// Lists the rows in which a job's target differs from its source.
#pragma once

#include "read/context.h"

namespace tablesync::read {

// Gets rows of (key jsonb, difference text, columns text[]).
using EmitDifference = std::function<void(const pg::Row&)>;

void ListDifferences(const Plan& plan, source::Reader& reader, const EmitDifference& emit);

}  // namespace tablesync::read
