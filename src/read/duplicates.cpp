#include "read/duplicates.h"

namespace tablesync::read {
namespace {

enum class Repeats { kMustAgree, kMayDiffer, kRefused };

class SortedUnique : public pg::RowStream {
 public:
  SortedUnique(pg::RowStream& rows, const source::Columns& columns, const std::vector<SortKey>& key,
               std::optional<std::size_t> cursor, Repeats repeats)
      : key_names_(source::NamesOf(columns)),
        types_(source::TypesOf(columns)),
        images_(types_),
        cursor_(cursor),
        repeats_(repeats) {
    key_names_.resize(key.size());
    const pg::UseMemory use(memory_.get());
    TupleDesc description = pg::DescribeRows(types_);
    StartSort(description, key);
    TupleTableSlot* input = pg::Call(MakeSingleTupleTableSlot, description, &TTSOpsVirtual);
    winner_ = pg::Call(MakeSingleTupleTableSlot, description, &TTSOpsMinimalTuple);
    next_ = pg::Call(MakeSingleTupleTableSlot, description, &TTSOpsMinimalTuple);
    while (const pg::Row* row = rows.Next()) {
      ExecClearTuple(input);
      std::copy_n(row->values, types_.size(), input->tts_values);
      std::copy_n(row->nulls, types_.size(), input->tts_isnull);
      pg::Guard([&] { tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(input)); });
    }
    pg::Call(tuplesort_performsort, sort_);
    Fetch();
  }
  ~SortedUnique() override {
    pg::Release([this] { tuplesort_end(sort_); });
  }

  const pg::Row* Next() override {
    if (TTS_EMPTY(next_)) return nullptr;
    std::swap(winner_, next_);
    row_ = {winner_->tts_values, winner_->tts_isnull};
    while (Fetch() && SharesKey()) RefuseIfUndecided();
    return &row_;
  }

 private:
  void StartSort(TupleDesc description, const std::vector<SortKey>& key) {
    std::vector<AttrNumber> numbers;
    std::vector<Oid> operators;
    std::vector<Oid> collations;
    const auto sort_by = [&](std::size_t column, SortKey how, bool descending) {
      const TypeCacheEntry* type =
          pg::Call(lookup_type_cache, how.type.Base().oid, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
      numbers.push_back(static_cast<AttrNumber>(column + 1));
      operators.push_back(descending ? type->gt_opr : type->lt_opr);
      collations.push_back(how.collation);
      orderings_.emplace_back(how.type, how.collation);
    };
    for (std::size_t column = 0; column < key_names_.size(); ++column)
      sort_by(column, key[column], false);
    if (cursor_) sort_by(*cursor_, {types_[*cursor_], types_[*cursor_].Collation()}, true);
    pg::RowBuffer nulls_last(numbers.size());
    sort_ = pg::Call(tuplesort_begin_heap, description, static_cast<int>(numbers.size()),
                     numbers.data(), operators.data(), collations.data(), nulls_last->nulls,
                     maintenance_work_mem, nullptr, TUPLESORT_NONE);
  }

  bool Fetch() {
    const pg::UseMemory use(memory_.get());
    return pg::Guard([this] {
      CHECK_FOR_INTERRUPTS();
      if (!tuplesort_gettupleslot(sort_, true, true, next_, nullptr)) return false;
      slot_getallattrs(next_);
      return true;
    });
  }

  [[nodiscard]] bool Equal(std::size_t column, const pg::Ordering& ordering) const {
    if (row_.nulls[column] || next_->tts_isnull[column]) {
      return row_.nulls[column] == next_->tts_isnull[column];
    }
    return ordering.Compare(row_.values[column], next_->tts_values[column]) == 0;
  }

  [[nodiscard]] bool SharesKey() const {
    for (std::size_t column = 0; column < key_names_.size(); ++column) {
      if (!Equal(column, orderings_[column])) return false;
    }
    return true;
  }

  void RefuseIfUndecided() const {
    if (repeats_ == Repeats::kMayDiffer) return;
    if (repeats_ == Repeats::kRefused) {
      throw core::Error(
          core::sqlstate::kCardinality,
          "the source has several rows with key " + pg::DescribeKey(key_names_, types_, row_),
          "Give the job a key that is unique. A mirror also works with key => 'none'.",
          "The source has dropped that key, its table has inheritance children, which a key does "
          "not cover, or the rows differ only in a seventh digit of a second.");
    }
    if (cursor_ && !Equal(*cursor_, orderings_.back())) return;
    for (std::size_t column = 0; column < types_.size(); ++column) {
      if (images_.Same(row_, {next_->tts_values, next_->tts_isnull}, column)) continue;
      throw core::Error(
          core::sqlstate::kCardinality,
          "the source has different rows with key " + pg::DescribeKey(key_names_, types_, row_),
          "Choose a key that is unique, or a cursor that tells which row is the latest.");
    }
  }

  core::Names key_names_;
  pg::Types types_;
  pg::Images images_;
  std::optional<std::size_t> cursor_;
  Repeats repeats_;
  std::vector<pg::Ordering> orderings_;
  pg::Arena memory_;
  Tuplesortstate* sort_ = nullptr;
  TupleTableSlot* winner_ = nullptr;
  TupleTableSlot* next_ = nullptr;
  pg::Row row_{};
};

}  // namespace

pg::Stream OneRowPerKey(pg::RowStream& rows, const source::Columns& columns,
                        const std::vector<SortKey>& key, std::optional<std::size_t> cursor) {
  return std::make_unique<SortedUnique>(rows, columns, key, cursor, Repeats::kMustAgree);
}

pg::Stream AnyRowPerKey(pg::RowStream& rows, const source::Columns& columns,
                        const std::vector<SortKey>& key, std::optional<std::size_t> cursor) {
  return std::make_unique<SortedUnique>(rows, columns, key, cursor, Repeats::kMayDiffer);
}

pg::Stream RefusingRepeats(pg::RowStream& rows, const source::Columns& columns,
                           const std::vector<SortKey>& key) {
  return std::make_unique<SortedUnique>(rows, columns, key, std::nullopt, Repeats::kRefused);
}

}  // namespace tablesync::read
