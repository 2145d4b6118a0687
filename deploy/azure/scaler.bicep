// Sets the scale set's size to the length of the demand queue, once a minute.
//
// It is a Logic App and not an autoscale setting. A setting's queue rule is a threshold per running
// instance, and names no identity; this fleet starts from no instance, on an account without keys.

param name string
param location string
param accountName string
param scaleSetName string
param maxWorkers int
param enabled bool

@description('VMs go only if demand is low both before and after this wait, so that the next job finds them warm.')
param scaleInMinutes int = 5

resource account 'Microsoft.Storage/storageAccounts@2023-01-01' existing = {
  name: accountName
  resource blobs 'blobServices' existing = {
    name: 'default'
    resource reports 'containers' existing = {
      name: 'whorl-scaler'
    }
  }
  resource queues 'queueServices' existing = {
    name: 'default'
    resource demand 'queues' existing = {
      name: 'whorl-demand'
    }
  }
}

resource scaleSet 'Microsoft.Compute/virtualMachineScaleSets@2024-03-01' existing = {
  name: scaleSetName
}

var manager = environment().resourceManager

var scaleSetRequest = {
  uri: uri(manager, '${scaleSet.id}?api-version=${scaleSet.apiVersion}')
  authentication: { type: 'ManagedServiceIdentity', audience: manager }
}

var readFleet = { type: 'Http', inputs: union(scaleSetRequest, { method: 'GET' }) }

var storageRequest = {
  headers: { 'x-ms-version': '2023-11-03', 'x-ms-date': '@{formatDateTime(utcNow(), \'r\')}' }
  authentication: { type: 'ManagedServiceIdentity', audience: 'https://storage.azure.com/' }
}

var readDemand = {
  type: 'Http'
  inputs: union(storageRequest, {
    method: 'GET'
    uri: 'https://${accountName}.queue.${environment().suffixes.storage}/whorl-demand?comp=metadata'
  })
}

// whorl doctor shows this blob while it is fresh.
var reportRefusal = {
  type: 'Http'
  inputs: union(storageRequest, {
    method: 'PUT'
    uri: 'https://${accountName}.blob.${environment().suffixes.storage}/whorl-scaler/refused'
    headers: { 'x-ms-blob-type': 'BlockBlob' }
    body: '@{body(\'scale_out\')}'
  })
}

// These write expressions of the workflow language, about the results of earlier actions.
func wanted(action string, most int) string =>
  'min(int(outputs(\'${action}\')[\'headers\'][\'x-ms-approximate-messages-count\']), ${most})'

func size(action string) string => 'body(\'${action}\')[\'sku\'][\'capacity\']'

func after(action string) object => { runAfter: { '${action}': ['Succeeded'] } }

func ifRefused(action string) object => { runAfter: { '${action}': ['Failed'] } }

func resize(request object, action string, capacity string) object => {
  type: 'Http'
  operationOptions: 'DisableAsyncPattern'
  inputs: union(request, { method: 'PATCH', body: { sku: { name: '@body(\'${action}\')[\'sku\'][\'name\']', capacity: '@${capacity}' } } })
}

var wantedNow = wanted('demand', maxWorkers)
var wantedThroughout = 'max(${wantedNow}, ${wanted('demand_again', maxWorkers)})'

resource scaler 'Microsoft.Logic/workflows@2019-05-01' = {
  name: '${name}-scaler'
  location: location
  identity: { type: 'SystemAssigned' }
  properties: {
    state: enabled ? 'Enabled' : 'Disabled'
    definition: {
      '$schema': 'https://schema.management.azure.com/providers/Microsoft.Logic/schemas/2016-06-01/workflowdefinition.json#'
      contentVersion: '1.0.0.0'
      triggers: { each_minute: { type: 'Recurrence', recurrence: { frequency: 'Minute', interval: 1 } } }
      actions: {
        demand: readDemand
        fleet: union(readFleet, after('demand'))
        too_few: union(after('fleet'), {
          type: 'If'
          expression: '@greater(${wantedNow}, ${size('fleet')})'
          // Azure refuses a request above the quota whole, so a refusal is followed by smaller ones.
          actions: {
            scale_out: resize(scaleSetRequest, 'fleet', wantedNow)
            report: union(reportRefusal, ifRefused('scale_out'))
            half_way: union(resize(scaleSetRequest, 'fleet', 'div(add(add(${wantedNow}, ${size('fleet')}), 1), 2)'), ifRefused('scale_out'))
            one_more: union(resize(scaleSetRequest, 'fleet', 'add(${size('fleet')}, 1)'), ifRefused('half_way'))
          }
        })
        too_many: union(after('fleet'), {
          type: 'If'
          expression: '@less(${wantedNow}, ${size('fleet')})'
          actions: {
            wait: { type: 'Wait', inputs: { interval: { unit: 'Minute', count: scaleInMinutes } } }
            demand_again: union(readDemand, after('wait'))
            fleet_again: union(readFleet, after('demand_again'))
            still_too_many: union(after('fleet_again'), {
              type: 'If'
              expression: '@less(${wantedThroughout}, ${size('fleet_again')})'
              actions: { scale_in: resize(scaleSetRequest, 'fleet_again', wantedThroughout) }
            })
          }
        })
      }
    }
  }
}

var queueDataReader = '19e7f393-937e-4f77-808e-94535e297925'
var blobDataContributor = 'ba92f5b4-2d11-453d-a403-e96b0029c9fe'
var virtualMachineContributor = '9980e02c-c2be-4d73-94e8-173b1dc7cf3c'

resource readsDemand 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(account::queues::demand.id, scaler.id, queueDataReader)
  scope: account::queues::demand
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', queueDataReader)
    principalId: scaler.identity.principalId
    principalType: 'ServicePrincipal'
  }
}

resource writesReports 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(account::blobs::reports.id, scaler.id, blobDataContributor)
  scope: account::blobs::reports
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', blobDataContributor)
    principalId: scaler.identity.principalId
    principalType: 'ServicePrincipal'
  }
}

resource resizes 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(scaleSet.id, scaler.id, virtualMachineContributor)
  scope: scaleSet
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', virtualMachineContributor)
    principalId: scaler.identity.principalId
    principalType: 'ServicePrincipal'
  }
}
