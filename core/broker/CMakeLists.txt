braid_module(broker
  SOURCES
    backlog_index.cpp client_core.cpp client_handle.cpp compactor.cpp consumer_handle.cpp consumers.cpp
    coordinator.cpp coordinator_calls.cpp cursor.cpp deduplicator.cpp delay_queue.cpp entry_notes.cpp filter_set.cpp
    filter_trie.cpp rewinding.cpp subject_history.cpp
    handler_gateway.cpp home_host.cpp http_routes.cpp mailboxes.cpp namespaces.cpp node.cpp options.cpp partition.cpp
    partition_host.cpp producer_handle.cpp publisher_handle.cpp reader_handle.cpp registrar.cpp retained.cpp
    retention.cpp roster.cpp router.cpp routing_tables.cpp schema_handle.cpp schema_store.cpp selector.cpp shard.cpp
    subject_mapping.cpp subscribers.cpp subscription.cpp subscription_rules.cpp subscription_set.cpp ticket_book.cpp
    topic_directory.cpp topic_record.cpp transaction_handle.cpp transaction_index.cpp
    compacted_view.cpp key_dealer.cpp reservations.cpp subscription_dealing.cpp
    namespace_deletion.cpp operations_handle.cpp partition_report.cpp policy_text.cpp tenancy_handle.cpp
    backlog_quota.cpp gatekeeper.cpp hold_buffers.cpp meters.cpp monitor_handle.cpp presence.cpp rates.cpp throttle.cpp
  USES braid::sdk
  HIDES braid::access braid::log braid::schemas)

braid_test(broker
  SOURCES
    tests/compaction_test.cpp tests/harness.cpp tests/memory_transport_test.cpp tests/power_cut_test.cpp
    tests/rules_test.cpp tests/services_test.cpp tests/storage_faults_test.cpp tests/subscriptions_test.cpp
    tests/topics_test.cpp tests/transaction_model_test.cpp tests/transactions_test.cpp
    tests/rewinds_test.cpp tests/subjects_test.cpp
    tests/key_sharing_test.cpp tests/reservations_test.cpp tests/topic_rules_test.cpp
  USES braid::broker braid::testkit)
braid_test(broker_operation SOURCES tests/harness.cpp tests/message_ids_test.cpp tests/monitoring_test.cpp tests/quotas_test.cpp
  USES braid::broker braid::testkit)
if(BRAID_TESTS)
  # The test kit's own headers, which a plugin's tests do not see.
  target_include_directories(broker_test PRIVATE ${PROJECT_BINARY_DIR}/include/testkit)
endif()
