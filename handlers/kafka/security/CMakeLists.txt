target_sources(braid_kafka_objects PRIVATE
  acl_requests.cpp acls.cpp apis.cpp mechanisms.cpp quota_requests.cpp sasl.cpp scram_requests.cpp)
