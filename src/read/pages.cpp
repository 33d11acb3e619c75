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

}  // namespace

pg::Stream ReadInPages(const Context& context, const source::Request& request) {
  if (context.plan.spec.chunk_size.value_or(0) == 0)
    return context.reader.Read(request, context.stats);
  return std::make_unique<PageStream>(context, request);
}

}  // namespace tablesync::read
