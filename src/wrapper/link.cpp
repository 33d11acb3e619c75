#include "wrapper/link.h"

#include "source/sources.h"

namespace tablesync::wrapper {
namespace {

std::map<source::Login, std::shared_ptr<Link>> own_links;
std::map<const source::RemoteConnection*, std::weak_ptr<Link>> lent_links;

}  // namespace

// Nothing is known of a connection after an error on it.
template <typename Body>
auto Link::BreakingOnError(Body body) {
  if (connection_ == nullptr) {
    throw core::Error(
        core::sqlstate::kConnectionFailure,
        "the snapshot of source " + core::Quoted(source_) + " was lost with an earlier error",
        "Try again in a new transaction.");
  }
  try {
    return body();
  } catch (...) {
    connection_ = nullptr;
    reader_ = nullptr;
    throw;
  }
}

void Link::ForgetAll(XactEvent event, void* /*unused*/) {
  if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
    return;
  own_links.clear();
  lent_links.clear();
}

std::shared_ptr<Link> Link::Join(const source::Server& server, const pg::ForeignRead& read) {
  static bool is_registered = false;
  if (!std::exchange(is_registered, true)) pg::Call(RegisterXactCallback, ForgetAll, nullptr);
  std::shared_ptr<Link> link;
  if (source::RemoteConnection* lent = source::Sources::LentFor(read)) {
    link = lent_links[lent].lock();
    if (!link) {
      lent_links[lent] = link = std::make_shared<Link>(server.name);
      link->connection_ = lent;
    }
  } else {
    std::shared_ptr<Link>& kept = own_links[source::LoginOf(server, {})];
    const bool is_stale = kept && kept->scans_ == 0 && !IsolationUsesXactSnapshot();
    if (!kept || (is_stale && kept->connection_ == nullptr)) {
      auto connection = server.driver->connect(server, {});
      kept = std::make_shared<Link>(server.name);
      kept->connection_ = connection.get();
      kept->own_ = std::move(connection);
    } else if (is_stale) {
      kept->Use([](source::RemoteConnection& connection) {
        connection.End();
        connection.Begin();
      });
    }
    link = kept;
  }
  ++link->scans_;
  return link;
}

void Link::Leave(const MakeWay* reader) {
  // A run that fails closes its connections before the server ends our scans.
  if (!own_ && !source::Sources::IsLent(connection_)) connection_ = nullptr;
  Close(reader);
  // Closing stops the source at once, where skipping the rows could take hours.
  if (--scans_ == 0 && own_ && has_unread_rows_ && !IsolationUsesXactSnapshot())
    connection_ = nullptr;
  if (connection_ != nullptr) return;
  stream_.reset();
  own_.reset();
}

void Link::Use(const std::function<void(source::RemoteConnection&)>& body) {
  BreakingOnError([&] {
    if (reader_ != nullptr) (*reader_)();
    body(*connection_);
    has_unread_rows_ = false;
  });
}

void Link::Open(const MakeWay* reader, source::Fetch fetch) {
  Use([&](source::RemoteConnection& connection) {
    // Not the query's memory, which a rollback frees before the stream is destroyed.
    const pg::UseMemory lasting(TopMemoryContext);
    stream_.reset();
    const pg::UseMemory use(memory_.emplace().get());
    stream_ = connection.Stream(std::move(fetch));
  });
  reader_ = reader;
}

const pg::Row* Link::Next() {
  const pg::Row* row = BreakingOnError([this] { return stream_->Next(); });
  if (row == nullptr) reader_ = nullptr;
  return row;
}

void Link::Close(const MakeWay* reader) {
  if (reader_ != reader) return;
  reader_ = nullptr;
  stream_.reset();
  if (connection_ != nullptr) connection_->AbandonStream();
  has_unread_rows_ = true;
}

}  // namespace tablesync::wrapper
