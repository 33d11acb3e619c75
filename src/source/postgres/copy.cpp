#include "source/postgres/copy.h"

#include "core/short_numeric.h"
#include "source/decoder.h"

namespace tablesync::source {
namespace {

constexpr std::size_t kHeaderLength = 19;

[[noreturn]] void RefuseData() {
  throw core::Error(core::sqlstate::kProtocolViolation, "the source sent malformed COPY data",
                    "If it only imitates PostgreSQL, use transport => 'fdw'.");
}

template <typename Integer>
Integer BigEndian(std::string_view bytes) {
  if (bytes.size() != sizeof(Integer)) RefuseData();
  Integer value;
  std::memcpy(&value, bytes.data(), sizeof value);
  if constexpr (sizeof value == 2) return static_cast<Integer>(pg_ntoh16(value));
  if constexpr (sizeof value == 4) return static_cast<Integer>(pg_ntoh32(value));
  return static_cast<Integer>(pg_ntoh64(value));
}

inline std::string_view Take(std::string_view& data, std::size_t length) {
  if (length > data.size()) RefuseData();
  const std::string_view taken = data.substr(0, length);
  data.remove_prefix(length);
  return taken;
}

class CopyStream : public DecodingStream {
 public:
  CopyStream(PostgresSession& session, Fetch request, bool releases_locks)
      : DecodingStream(std::move(request)), session_(session), receivers_(fetch().columns.size()) {
    for (std::size_t i = 0; i < receivers_.size(); ++i) {
      const Column& column = fetch().columns[i];
      if (!column.binary) continue;
      Oid function = InvalidOid;
      pg::Call(getTypeBinaryInputInfo, column.type.oid, &function, &receivers_[i].parameter);
      pg::Call(fmgr_info, function, &receivers_[i].function);
    }
    std::string script = "COPY (" + fetch().sql + ") TO STDOUT (FORMAT binary);";
    if (fetch().table_rows != nullptr) script += fetch().count_sql + ";";
    // Keys are looked up one by one, however many the source expects to find.
    for (const char* plan : {"enable_seqscan", "enable_hashjoin", "enable_mergejoin"}) {
      script.insert(
          0, std::string("SET LOCAL ") + plan + (fetch().by_index ? " = off; " : " = DEFAULT; "));
    }
    if (releases_locks) {
      // Each parallel worker would take them all again.
      script = "SAVEPOINT reading; SET LOCAL max_parallel_workers_per_gather = 0; " + script +
               "ROLLBACK TO reading; RELEASE reading";
    }
    session_.StartCopy(script);
  }

 private:
  struct Receiver {
    FmgrInfo function;
    Oid parameter;
  };

  // The protocol promises one message per row.
  bool Receive(std::vector<Field>& fields) override {
    const std::span<char> message = session_.NextCopyData();
    fetch().stats->bytes_read += static_cast<int64>(message.size());
    std::string_view data(message.data(), message.size());
    if (!std::exchange(saw_header_, true)) Take(data, kHeaderLength);
    const auto count = BigEndian<int16>(Take(data, 2));
    if (count == -1) {
      if (!session_.NextCopyData().empty()) RefuseData();
      if (fetch().table_rows != nullptr)
        *fetch().table_rows = std::stoll(session_.rows_after_copy().at(0).at(0).value());
      return false;
    }
    if (static_cast<std::size_t>(count) != fields.size()) RefuseData();
    for (Field& field : fields) {
      const auto length = BigEndian<int32>(Take(data, 4));
      field.reset();
      if (length >= 0) field.emplace(Take(data, length));
    }
    return true;
  }

  bool Decode(std::size_t column, std::string_view field, Datum& value) override {
    value = fetch().columns[column].binary ? FromBinary(column, field) : FromText(column, field);
    return true;
  }

  Datum FromBinary(std::size_t column, std::string_view field) {
    switch (fetch().columns[column].type.oid) {
      case INT4OID:
      case DATEOID:
        return Int32GetDatum(BigEndian<int32>(field));
      case INT8OID:
      case FLOAT8OID:  // a Datum has its bits
      case TIMESTAMPOID:
      case TIMESTAMPTZOID:
        return Int64GetDatum(BigEndian<int64>(field));
      case BYTEAOID:
        return Varlena(field);
      case TEXTOID:
      case VARCHAROID:
      case BPCHAROID:
        return FromText(column, field);  // their receive functions assume the client's encoding
      case NUMERICOID:
        if (core::ShortNumeric number; number.FromBinary(field)) return Varlena(number.bytes());
        [[fallthrough]];
      default:
        const int length = static_cast<int>(field.size());
        StringInfoData buffer{const_cast<char*>(field.data()), length, length, 0};
        Receiver& receiver = receivers_[column];
        return ReceiveFunctionCall(&receiver.function, &buffer, receiver.parameter, -1);
    }
  }

  PostgresSession& session_;
  std::vector<Receiver> receivers_;
  bool saw_header_ = false;
};

}  // namespace

bool HasPortableBinaryForm(Oid type) {
  if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID) return true;
  constexpr std::array<Oid, 14> kPortable{
      BOOLOID, INT2OID, INT4OID,   INT8OID, FLOAT4OID, FLOAT8OID,    NUMERICOID,
      DATEOID, TIMEOID, TIMETZOID, UUIDOID, BYTEAOID,  TIMESTAMPOID, TIMESTAMPTZOID};
  const Oid element = pg::Call(get_element_type, type);
  const Oid scalar = OidIsValid(element) ? element : type;
  return std::find(kPortable.begin(), kPortable.end(), scalar) != kPortable.end();
}

pg::Stream StreamCopy(PostgresSession& session, Fetch fetch, bool releases_locks) {
  return std::make_unique<CopyStream>(session, std::move(fetch), releases_locks);
}

}  // namespace tablesync::source
