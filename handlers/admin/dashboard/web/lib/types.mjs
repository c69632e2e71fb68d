// The admin API's answers, as far as the dashboard reads them. openapi.json is the contract.

/**
 * @typedef {{name: string, namespace: string, superuser: boolean, secured: boolean, monitors: boolean}} Me
 * @typedef {{messages_in: number, bytes_in: number, messages_out: number, bytes_out: number}} Totals
 * @typedef {{name: string, protocol: string, address: string, tls: boolean}} Listener
 * @typedef {{version: string, now: number, secured: boolean, monitors: boolean, draining: boolean, uptime_ms?: number,
 *   counts: {tenants: number, namespaces: number, topics: number, partitions: number, connections: number},
 *   disk?: {total_bytes: number, free_bytes: number, data_bytes: number, full: boolean}, listeners?: Listener[],
 *   protocols: (Totals & {protocol: string, connections: number})[]}} Overview
 * @typedef {{severity: string, code: string, message: string, advice: string, command?: string, namespace?: string,
 *   topic?: string, private_to?: string, subscription?: string}} Finding
 * @typedef {{findings: Finding[], omitted: number, checked: {topics: number, subscriptions: number}}} Diagnosis
 * @typedef {{total: number, next?: string, as_of?: number}} Paged
 * @typedef {Record<string, number | boolean | string | null>} Policies
 * @typedef {{own: Policies, in_force: Policies, sources: Record<string, string>}} PolicyView
 * @typedef {{name: string, admins: string[], namespaces: number}} Tenant
 * @typedef {{name: string, topics: number, partitions: number, policies: Policies}} Namespace
 * @typedef {{messages_per_second: number, bytes_per_second: number}} Rate
 * @typedef {{namespace: string, name: string, encoded_name: string, private_to?: string, partitions: number,
 *   created_at: number, used_by: string[], messages: number, bytes: number, subscriptions: number, consumers: number,
 *   lag: number, in: Rate, out: Rate, problem?: string}} Topic
 * @typedef {{partition: number, start: number, end: number, stable: number, bytes: number}} Partition
 * @typedef {{name: string, address: string, partition: number, since: number}} Producer
 * @typedef {Topic & {terminated: boolean, compacted: boolean, policies: PolicyView, partition_details: Partition[],
 *   producers: Producer[], properties: Record<string, string>}} TopicDetail
 * @typedef {{name: string, protocol: string, address: string, since?: number}} Member
 * @typedef {{partition: number, position?: number, start: number, end: number, lag: number, lag_bytes: number}} Position
 * @typedef {{namespace: string, topic: string, encoded_topic: string, private_to?: string, name: string,
 *   short_name: string, kind: string, durable: boolean, lag: number, lag_bytes: number, unacknowledged: number,
 *   delayed: number, consumers: number, out?: Rate, members?: Member[], positions?: Position[],
 *   problem?: string}} Reader
 * @typedef {{text?: string, base64?: string, size: number, truncated?: boolean}} Bytes
 * @typedef {{name: Bytes, value?: Bytes, type?: string}} Header
 * @typedef {{partition: number, offset: number, timestamp: number, stored_at: number, protocol: string,
 *   subject: string, key?: Bytes, value?: Bytes, headers: Header[], header_count: number}} Message
 * @typedef {{protocol: string, withheld?: string, fields: Header[], headers: Header[], payload?: Bytes}} View
 * @typedef {Totals & {id: number, protocol: string, name: string, user: string, namespace: string, address: string,
 *   tls: boolean, websocket: boolean, since: number, throttled: boolean, congested: boolean}} Connection
 * @typedef {{name: string, namespace: string, superuser: boolean, has_password: boolean, scram: string[],
 *   from_settings: boolean}} User
 * @typedef {{user: string, namespace: string, kind?: string, match?: string, pattern?: string, actions?: string[],
 *   deny?: boolean}} Permission
 */
export {};
