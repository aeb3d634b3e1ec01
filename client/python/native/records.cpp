#include "client/python/native/records.hpp"

#include <google/protobuf/descriptor.h>

#include "proto/options.hpp"
#include "warmsolve/v1/metrics.pb.h"

namespace warmsolve::python {
namespace {

namespace nb = nanobind;
using google::protobuf::Message;
using google::protobuf::Reflection;
using Field = google::protobuf::FieldDescriptor;

/// `index` is the place in a repeated field.
nb::object element_of(const Message& message, const Field* field, int index) {
  const auto get = [&](auto one, auto one_of_many) {
    const Reflection& fields = *message.GetReflection();
    return field->is_repeated() ? (fields.*one_of_many)(message, field, index)
                                : (fields.*one)(message, field);
  };
  switch (field->cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return fields_of(field->is_repeated()
                           ? message.GetReflection()->GetRepeatedMessage(message, field, index)
                           : message.GetReflection()->GetMessage(message, field));
    case Field::CPPTYPE_STRING: {
      const std::string text = get(&Reflection::GetString, &Reflection::GetRepeatedString);
      if (field->type() == Field::TYPE_BYTES) return nb::bytes(text.data(), text.size());
      return text_of(text);
    }
    case Field::CPPTYPE_ENUM:
      return text_of(choice_name(*field->enum_type(),
                                 get(&Reflection::GetEnumValue, &Reflection::GetRepeatedEnumValue)));
    case Field::CPPTYPE_BOOL:
      return nb::cast(get(&Reflection::GetBool, &Reflection::GetRepeatedBool));
    case Field::CPPTYPE_INT32:
      return nb::cast(get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32));
    case Field::CPPTYPE_INT64:
      return nb::cast(get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64));
    case Field::CPPTYPE_UINT32:
      return nb::cast(get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32));
    case Field::CPPTYPE_UINT64:
      return nb::cast(get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64));
    case Field::CPPTYPE_FLOAT:
      return nb::cast(get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat));
    default:
      return nb::cast(get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble));
  }
}

nb::object value_of(const Message& message, const Field* field) {
  const Reflection& fields = *message.GetReflection();
  if (field->message_type() == v1::Tally::descriptor()) {
    nb::dict map;
    for (int i = 0; i < fields.FieldSize(message, field); ++i) {
      const Message& entry = fields.GetRepeatedMessage(message, field, i);
      map[element_of(entry, field->message_type()->field(0), 0)] =
          element_of(entry, field->message_type()->field(1), 0);
    }
    return map;
  }
  if (field->is_repeated()) {
    nb::list list;
    for (int i = 0; i < fields.FieldSize(message, field); ++i) list.append(element_of(message, field, i));
    return list;
  }
  if (field->has_presence() && !fields.HasField(message, field)) return nb::none();
  return element_of(message, field, 0);
}

}  // namespace

nb::object field_of(const Message& message, const std::string& name) {
  const Field* field = message.GetDescriptor()->FindFieldByName(name);
  if (field == nullptr) throw nb::key_error(name.c_str());
  return value_of(message, field);
}

nb::dict fields_of(const Message& message) {
  nb::dict fields;
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const Field* field = message.GetDescriptor()->field(i);
    if (const nb::object value = value_of(message, field); !value.is_none())
      fields[text_of(field->name())] = value;
  }
  return fields;
}

nb::str text_of(const std::string& text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace warmsolve::python
