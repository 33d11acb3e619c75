// Reads a range of the source in several requests.
#pragma once

#include "read/context.h"

namespace tablesync::read {

// One request if the job has no chunk_size. The rows come in no particular order.
pg::Stream ReadInChunks(const Context& context, const source::Request& request);

}  // namespace tablesync::read
