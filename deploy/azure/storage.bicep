// The storage account, and the identity by which workers use it. Kubernetes needs only this file.

@minLength(3)
@maxLength(11)
param name string = 'whorl'

param location string = resourceGroup().location

@description('The object ids of the people or groups who submit jobs.')
param submitters string[] = []

var dataRoles = [
  'ba92f5b4-2d11-453d-a403-e96b0029c9fe' // Storage Blob Data Contributor
  '974c5e8b-45b9-4653-ba55-5f855dd0fb88' // Storage Queue Data Contributor
  '0a9a7e1f-b9d0-4cc4-a60d-0319b160aaa3' // Storage Table Data Contributor
]

resource account 'Microsoft.Storage/storageAccounts@2023-01-01' = {
  name: '${name}${uniqueString(resourceGroup().id)}'
  location: location
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: {
    allowSharedKeyAccess: false
    allowBlobPublicAccess: false
    defaultToOAuthAuthentication: true
    supportsHttpsTrafficOnly: true
    minimumTlsVersion: 'TLS1_2'
    isHnsEnabled: false
    // With a key that is scoped to the account, tables cost up to about 300 times as much.
    encryption: { keySource: 'Microsoft.Storage', services: { blob: { enabled: true }, table: { keyType: 'Service' }, queue: { keyType: 'Service' } } }
  }

  resource blobs 'blobServices' = {
    name: 'default'
    // Either of these would keep every intermediate that Whorl deletes, and bill for it.
    properties: { deleteRetentionPolicy: { enabled: false }, isVersioningEnabled: false }
    resource releases 'containers' = {
      name: 'releases'
    }
    resource scalerReports 'containers' = {
      name: 'whorl-scaler'
    }
  }

  // Whorl would create the queue at the first job, but a scaler reads it from the start.
  resource queues 'queueServices' = {
    name: 'default'
    resource demand 'queues' = {
      name: 'whorl-demand'
    }
  }
}

resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: '${name}-worker'
  location: location
}

resource workerRoles 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for role in dataRoles: {
    name: guid(account.id, identity.id, role)
    scope: account
    properties: {
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role)
      principalId: identity.properties.principalId
      principalType: 'ServicePrincipal'
    }
  }
]

resource submitterRoles 'Microsoft.Authorization/roleAssignments@2022-04-01' = [
  for grant in flatten(map(submitters, who => map(dataRoles, role => { who: who, role: role }))): {
    name: guid(account.id, grant.who, grant.role)
    scope: account
    properties: {
      roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', grant.role)
      principalId: grant.who
    }
  }
]

@description('The value for WHORL_STORAGE.')
output storage string = account.properties.primaryEndpoints.blob
output account string = account.name
output identityId string = identity.id
output clientId string = identity.properties.clientId
