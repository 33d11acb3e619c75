// Reads a range of the source in several requests, of chunk_size rows each. These pages are all
// within one attempt. The same option sets the size of a background run's chunks: see
// run/choose_window.h.
#pragma once

#include "read/context.h"

namespace tablesync::read {

// One request if the job has no chunk_size. The rows come in no particular order.
pg::Stream ReadInPages(const Context& context, const source::Request& request);

// The rows of `first`, if any, and then those of `request` under each condition that `next` gives.
// Each is sent only at the end of the one before it.
// `meanwhile` is called once each of those is sent.
pg::Stream FollowedBy(pg::Stream first, const Context& context, const source::Request& request,
                      std::function<pg::Value()> next, std::function<void()> meanwhile = {});

}  // namespace tablesync::read
