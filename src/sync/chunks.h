// Reads a range of the source in several requests.
#pragma once

#include "sync/plan.h"

namespace tablesync::sync {

// One request if the job has no chunk_size. The rows come in no particular order.
pg::Stream ReadInChunks(const Plan& plan, const source::Request& request, source::ReadStats& stats);

}  // namespace tablesync::sync
