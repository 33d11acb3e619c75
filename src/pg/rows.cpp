#include "pg/rows.h"

namespace tablesync::pg {
namespace {

class StoreScan : public RowStream {
 public:
  explicit StoreScan(const RowStore& rows)
      : store_(rows.store()),
        slot_(Call(MakeSingleTupleTableSlot, rows.description(), &TTSOpsMinimalTuple)),
        row_{slot_->tts_values, slot_->tts_isnull} {
    Call(tuplestore_select_read_pointer, store_, 0);
    Call(tuplestore_rescan, store_);
  }
  ~StoreScan() override {
    Release([this] { ExecDropSingleTupleTableSlot(slot_); });
  }

  const Row* Next() override {
    return Guard([this]() -> const Row* {
      CHECK_FOR_INTERRUPTS();
      if (!tuplestore_gettupleslot(store_, true, false, slot_)) return nullptr;
      slot_getallattrs(slot_);
      return &row_;
    });
  }

 private:
  Tuplestorestate* store_;
  TupleTableSlot* slot_;
  Row row_;
};

}  // namespace

std::string StoreColumn(std::size_t position) { return "c" + std::to_string(position); }

TupleDesc DescribeRows(const Types& types) {
  TupleDesc description = Call(CreateTemplateTupleDesc, static_cast<int>(types.size()));
  for (std::size_t i = 0; i < types.size(); ++i) {
    Call(TupleDescInitEntry, description, static_cast<AttrNumber>(i + 1), StoreColumn(i).c_str(),
         types[i].oid, types[i].typmod, 0);
  }
  return description;
}

RowStore::RowStore(const Types& types, int memory_kb) : types_(types) {
  const UseMemory use(memory_.get());
  description_ = DescribeRows(types);
  store_ = Call(tuplestore_begin_heap, false, false, memory_kb);
}

RowStore::~RowStore() {
  Release([this] { tuplestore_end(store_); });
}

void RowStore::Add(const Row& row) {
  Call(tuplestore_putvalues, store_, description_, row.values, row.nulls);
}

void RowStore::AddAll(RowStream& rows) {
  while (const Row* row = rows.Next()) Add(*row);
}

Stream RowStore::Scan() const { return std::make_unique<StoreScan>(*this); }

Images::Images(const Types& types) : layouts_(types.size()) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    Call(get_typlenbyval, types[i].oid, &layouts_[i].length, &layouts_[i].by_value);
  }
}

bool Images::Same(const Row& left, const Row& right, std::size_t column) const {
  if (left.nulls[column] || right.nulls[column]) return left.nulls[column] == right.nulls[column];
  return Call(datum_image_eq, left.values[column], right.values[column], layouts_[column].by_value,
              layouts_[column].length);
}

std::string_view Images::Of(const Row& row, const std::vector<std::size_t>& columns) {
  std::size_t used = 0;
  // Once inlined, a copy of a fixed length is one instruction.
  const auto append = [&](const void* bytes, std::size_t length) __attribute__((always_inline)) {
    if (used + length > image_.size()) image_.resize(used + length);
    std::memcpy(image_.data() + used, bytes, length);
    used += length;
  };
  for (const std::size_t column : columns) {
    append(&row.nulls[column], sizeof(bool));
    if (row.nulls[column]) continue;
    const Layout layout = layouts_[column];
    const Datum datum = row.values[column];
    // The bytes of a Datum beyond the type's length depend on who made it.
    if (layout.by_value && layout.length == sizeof datum) {
      append(&datum, sizeof datum);
    } else if (layout.by_value) {
      const auto value = static_cast<uint32>(datum & ((1ULL << (8U * layout.length)) - 1));
      append(&value, sizeof value);
    } else if (layout.length > 0) {
      append(DatumGetPointer(datum), layout.length);
    } else {
      auto* value = reinterpret_cast<varlena*>(DatumGetPointer(datum));
      if (VARATT_IS_COMPRESSED(value) || VARATT_IS_EXTERNAL(value))
        value = Call(pg_detoast_datum_packed, value);
      const std::string_view bytes = BytesOf(value);
      const auto length = static_cast<uint32>(bytes.size());
      append(&length, sizeof length);
      append(bytes.data(), length);
    }
  }
  return {image_.data(), used};
}

std::string DescribeKey(const core::Names& names, const Types& types, const Row& row) {
  core::Names values;
  for (std::size_t i = 0; i < names.size(); ++i) {
    values.push_back(row.nulls[i] ? "null" : types[i].ToText(row.values[i]));
  }
  return "(" + core::Join(names) + ")=(" + core::Join(values) + ")";
}

}  // namespace tablesync::pg
