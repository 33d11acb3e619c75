#include "read/pages.h"

#include "read/keyset.h"

namespace tablesync::read {
namespace {

// Each page's end is asked for first. A page is then a range of values, so it needs no sort,
// and rows that tie are never split.
class PageStream : public pg::RowStream {
 public:
  PageStream(const Context& context, source::Request request)
      : context_(context), whole_(std::move(request)), order_(KeysetOrder(context.plan)) {
    const std::string unordered = Unordered(context.reader, order_);
    if (unordered.empty()) return;
    Open(unordered);
    whole_.condition = core::AllOf({whole_.condition, "NOT (" + unordered + ")"});
  }

  const pg::Row* Next() override {
    for (;;) {
      const pg::Row* row = page_ ? page_->Next() : nullptr;
      if (row != nullptr || is_last_) return row;
      page_.reset();
      memory_.Reset();
      OpenNext();
    }
  }

 private:
  void OpenNext() {
    const pg::UseMemory use(memory_.get());
    const std::string rest =
        end_ ? context_.reader.Beyond(order_, *end_, core::Side::kAbove, false) : "";
    end_ = FindBoundary(context_.reader, order_, core::Side::kAbove,
                        core::AllOf({whole_.condition, rest}), *context_.plan.spec.chunk_size);
    is_last_ = !end_;
    Open(core::AllOf(
        {rest, end_ ? context_.reader.Beyond(order_, *end_, core::Side::kBelow, true) : ""}));
  }

  void Open(const std::string& range) {
    source::Request request = whole_;
    request.condition = core::AllOf({whole_.condition, range});
    whole_.table_rows = nullptr;  // once is enough
    page_ = context_.reader.Read(request, context_.stats);
  }

  Context context_;
  source::Request whole_;
  Positions order_;
  std::optional<core::Names> end_;
  bool is_last_ = false;
  pg::Arena memory_;
  pg::Stream page_;
};

class Requests : public pg::RowStream {
 public:
  Requests(pg::Stream first, const Context& context, source::Request request,
           std::function<pg::Value()> next, std::function<void()> meanwhile)
      : context_(context),
        request_(std::move(request)),
        next_(std::move(next)),
        meanwhile_(std::move(meanwhile)),
        rows_(std::move(first)) {}

  const pg::Row* Next() override {
    for (;;) {
      if (const pg::Row* row = rows_ ? rows_->Next() : nullptr) return row;
      if (!SendNext()) return nullptr;
      if (meanwhile_) meanwhile_();
    }
  }

 private:
  bool SendNext() {
    rows_.reset();
    memory_.Reset();
    const pg::UseMemory use(memory_.get());
    pg::Value condition = next_();
    if (!condition) return false;
    request_.condition = std::move(*condition);
    rows_ = context_.reader.Read(request_, context_.stats);
    return true;
  }

  Context context_;
  source::Request request_;
  std::function<pg::Value()> next_;
  std::function<void()> meanwhile_;
  pg::Arena memory_;
  pg::Stream rows_;
};

}  // namespace

pg::Stream ReadInPages(const Context& context, const source::Request& request) {
  if (context.plan.spec.chunk_size.value_or(0) == 0)
    return context.reader.Read(request, context.stats);
  return std::make_unique<PageStream>(context, request);
}

pg::Stream FollowedBy(pg::Stream first, const Context& context, const source::Request& request,
                      std::function<pg::Value()> next, std::function<void()> meanwhile) {
  return std::make_unique<Requests>(std::move(first), context, request, std::move(next),
                                    std::move(meanwhile));
}

}  // namespace tablesync::read
