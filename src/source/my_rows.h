// Streams a query's rows from MySQL's text protocol.
#pragma once

#include "source/decoder.h"
#include "source/my_session.h"

namespace tablesync::source {

pg::Stream StreamMyRows(MySession& session, Fetch fetch);

// Calls into a MySession, whose errors are in UTF-8.
template <typename Body>
auto InLocalEncoding(Body body) {
  try {
    return body();
  } catch (core::Error& error) {
    if (error.sqlstate != core::sqlstate::kCanceled) {
      error.message = FromUtf8(error.message);
      error.detail = FromUtf8(error.detail);
    }
    throw;
  }
}

}  // namespace tablesync::source
