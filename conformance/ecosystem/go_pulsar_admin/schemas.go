package main

import "github.com/apache/pulsar-client-go/pulsaradmin/pkg/utils"

func userWith(fields string) utils.PostSchemaPayload {
	return utils.PostSchemaPayload{
		SchemaType: "AVRO",
		Schema:     `{"type":"record","name":"User","fields":[` + fields + `]}`,
		Properties: map[string]string{"owner": "ada"},
	}
}

func expectSchema(what string, expected utils.PostSchemaPayload, actual *utils.SchemaInfo) {
	expect(what, expected,
		utils.PostSchemaPayload{SchemaType: actual.Type, Schema: string(actual.Schema), Properties: actual.Properties})
}

func schemaVersions() {
	api, topic := admin.Schemas(), createTopic("versioned", 0)
	first := userWith(`{"name":"name","type":"string"}`)
	second := userWith(`{"name":"name","type":"string"},{"name":"age","type":"int","default":0}`)
	expectStatus("before any upload", 404, failure(api.GetSchemaInfo(topic)))
	check(api.CreateSchemaByPayload(topic, first))
	expect("the second is compatible", true,
		must(api.TestCompatibilityWithPostSchemaPayload(topic, second)).IsCompatibility)
	check(api.CreateSchemaByPayload(topic, second))
	expectStatus("a breaking upload", 409, api.CreateSchemaByPayload(topic, userWith(`{"name":"name","type":"int"}`)))

	latest := must(api.GetSchemaInfoWithVersion(topic))
	expectSchema("the latest", second, latest.SchemaInfo)
	expect("its number", 1, latest.Version)
	expect("its number, by its text", 1, must(api.GetVersionByPayload(topic, second)))
	expectSchema("version 0", first, must(api.GetSchemaInfoByVersion(topic, 0)))
	expect("the versions", 2, len(must(api.GetAllSchemas(topic))))
	check(api.DeleteSchema(topic))
	expectStatus("after deletion", 404, failure(api.GetSchemaInfo(topic)))
}
