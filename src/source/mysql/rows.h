// Streams a query's rows from MySQL's text protocol.
#pragma once

#include "source/decoder.h"
#include "source/mysql/session.h"

namespace tablesync::source {

// The stream fails at its end if the server warned that it cut or changed data.
pg::Stream StreamMySqlRows(MySqlSession& session, Fetch fetch);

// For small results of our own statements.
std::vector<pg::Values> QueryMySql(MySqlSession& session, const std::string& sql);

// Calls into a MySqlSession, whose errors are in UTF-8.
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
