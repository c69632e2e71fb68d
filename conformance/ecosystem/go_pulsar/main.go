// Apache's Go client for Pulsar.
package main

func main() {
	runCase(map[string][]func(){
		"Payloads":         {codecs, chunks, encryption},
		"Producers":        {accessModes, deduplication},
		"Topics":           {routingAndGrowth, nonPersistent, listsAndPatterns, httpLookup},
		"Subscriptions":    {exclusiveAndFailover, shared, keyShared, stickyRanges},
		"Acknowledgements": {batchIndexes, cumulative, deadLetters, retries, delays},
		"Readers":          {readerStarts, seeks, compactedReads},
		"Schemas":          {avroEvolution, otherSchemas},
		"Transactions":     {commitAndAbort, conflict, timeout},
	})
}
