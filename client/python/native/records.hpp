#pragma once

#include <google/protobuf/message.h>
#include <nanobind/nanobind.h>

#include <string>

// The protocol's messages as plain Python values, under the names that the .proto files give them.
namespace warmsolve::python {

/// A message is a dict, an enum its word, and an absent field None. Throws KeyError for an unknown name.
nanobind::object field_of(const google::protobuf::Message& message, const std::string& name);

/// Every field that is present.
nanobind::dict fields_of(const google::protobuf::Message& message);

/// Bytes that are not UTF-8 are replaced.
nanobind::str text_of(const std::string& text);

}  // namespace warmsolve::python
