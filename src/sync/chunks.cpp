#include "sync/chunks.h"

#include "sync/window.h"

namespace tablesync::sync {
namespace {

// Each chunk's end is asked for first. A chunk is then a range of values, so it needs no sort,
// and rows that tie are never split.
class ChunkStream : public pg::RowStream {
 public:
  ChunkStream(const Plan& plan, source::Request request, source::ReadStats& stats)
      : plan_(plan), whole_(std::move(request)), stats_(stats), order_(KeysetOrder(plan)) {
    const std::string unordered = Unordered(plan, order_);
    if (unordered.empty()) return;
    Open(unordered);
    whole_.condition = core::AllOf({whole_.condition, "NOT (" + unordered + ")"});
  }

  const pg::Row* Next() override {
    for (;;) {
      const pg::Row* row = chunk_ ? chunk_->Next() : nullptr;
      if (row != nullptr || is_last_) return row;
      chunk_.reset();
      memory_.Reset();
      OpenNext();
    }
  }

 private:
  void OpenNext() {
    const pg::UseMemory use(memory_.get());
    const std::string rest =
        end_ ? plan_.reader.Beyond(order_, *end_, core::Side::kAbove, false) : "";
    end_ = FindBoundary(plan_, order_, core::Side::kAbove, core::AllOf({whole_.condition, rest}),
                        *plan_.spec.chunk_size);
    is_last_ = !end_;
    Open(core::AllOf(
        {rest, end_ ? plan_.reader.Beyond(order_, *end_, core::Side::kBelow, true) : ""}));
  }

  void Open(const std::string& range) {
    source::Request request = whole_;
    request.condition = core::AllOf({whole_.condition, range});
    chunk_ = plan_.reader.Read(request, stats_);
  }

  const Plan& plan_;
  source::Request whole_;
  source::ReadStats& stats_;
  Positions order_;
  std::optional<core::Names> end_;
  bool is_last_ = false;
  pg::Arena memory_;
  pg::Stream chunk_;
};

}  // namespace

pg::Stream ReadInChunks(const Plan& plan, const source::Request& request,
                        source::ReadStats& stats) {
  if (plan.spec.chunk_size.value_or(0) == 0) return plan.reader.Read(request, stats);
  return std::make_unique<ChunkStream>(plan, request, stats);
}

}  // namespace tablesync::sync
