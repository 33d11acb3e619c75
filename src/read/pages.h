// Reads a range of the source in several requests, of chunk_size rows each. These pages are all
// within one attempt. The same option sets the size of a background run's chunks: see
// run/choose_window.h.
#pragma once

#include "read/context.h"

namespace tablesync::read {

// One request if the job has no chunk_size. The rows come in no particular order.
pg::Stream ReadInPages(const Context& context, const source::Request& request);

}  // namespace tablesync::read
