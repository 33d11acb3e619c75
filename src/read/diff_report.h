// Lists the rows in which a job's target differs from its source.
#pragma once

#include "read/context.h"
#include "target/evolution.h"

namespace tablesync::read {

// Gets rows of (key jsonb, difference text, columns text[]).
using EmitDifference = std::function<void(const pg::Row&)>;

void ListDifferences(const Plan& plan, const target::Past& past, source::Reader& reader,
                     const EmitDifference& emit);

}  // namespace tablesync::read
